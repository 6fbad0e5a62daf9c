// As much of TFLite Micro's interface as the logging header uses. Operator k's result is its first input plus k + 1.

#pragma once

#include <cstdint>
#include <cstdio>
#include <vector>

#define TF_LITE_REMOVE_VIRTUAL_DELETE
#define MicroPrintf(format, text) std::printf(format "\r\n", text)

enum TfLiteStatus { kTfLiteOk, kTfLiteError };

struct TfLiteTensor {
  struct {
    void *data;
  } data;
  size_t bytes;
};
using TfLiteEvalTensor = TfLiteTensor;

struct TfLiteContext {
  TfLiteTensor *tensors;
  TfLiteEvalTensor *GetEvalTensor(const TfLiteContext *, int index) const { return &tensors[index]; }
};

namespace tflite {

template <typename T>
struct Vector : std::vector<T> {
  using std::vector<T>::vector;
  T Get(size_t index) const { return this->at(index); }
};

#define FIELD(type, name) \
  type name##_;           \
  const type *name() const { return &name##_; }

struct Buffer {
  FIELD(Vector<uint8_t>, data)
};
struct Tensor {
  uint32_t buffer_;
  uint32_t buffer() const { return buffer_; }
};
struct Operator {
  FIELD(Vector<int32_t>, inputs)
  FIELD(Vector<int32_t>, outputs)
};
struct SubGraph {
  FIELD(Vector<const Tensor *>, tensors)
  FIELD(Vector<const Operator *>, operators)
  FIELD(Vector<int32_t>, inputs)
  FIELD(Vector<int32_t>, outputs)
};
struct Model {
  FIELD(Vector<const SubGraph *>, subgraphs)
  FIELD(Vector<const Buffer *>, buffers)
};

inline TfLiteStatus TfLiteEvalTensorByteLength(const TfLiteEvalTensor *tensor, size_t *size) {
  *size = tensor->bytes;
  return kTfLiteOk;
}

struct MicroProfilerInterface {
  virtual ~MicroProfilerInterface() {}
  virtual uint32_t BeginEvent(const char *tag) = 0;
  virtual void EndEvent(uint32_t handle) = 0;
};

class MicroInterpreter {
 public:
  MicroInterpreter(const Model *model, TfLiteTensor *tensors, MicroProfilerInterface *profiler)
      : graph_(model->subgraphs()->Get(0)), context_{tensors}, profiler_(profiler) {}

  size_t inputs_size() const { return graph_->inputs()->size(); }
  TfLiteTensor *input(size_t position) { return &context_.tensors[graph_->inputs()->Get(position)]; }
  TfLiteStatus Reset() { return kTfLiteOk; }

  TfLiteStatus Invoke() {
    for (size_t k = 0; k < graph_->operators()->size(); ++k) {
      const uint32_t event = profiler_->BeginEvent("operator");
      profiler_->EndEvent(profiler_->BeginEvent("an operator of a subgraph"));
      const TfLiteTensor &x = context_.tensors[graph_->operators()->Get(k)->inputs()->Get(0)];
      const TfLiteTensor &y = context_.tensors[graph_->operators()->Get(k)->outputs()->Get(0)];
      for (size_t i = 0; i < y.bytes / 4; ++i) {
        static_cast<int32_t *>(y.data.data)[i] = static_cast<int32_t *>(x.data.data)[i] + k + 1;
      }
      profiler_->EndEvent(event);
      if (k == failing) return kTfLiteError;
    }
    return kTfLiteOk;
  }

  size_t failing = SIZE_MAX;

 protected:
  const TfLiteContext &context() const { return context_; }

 private:
  const SubGraph *graph_;
  TfLiteContext context_;
  MicroProfilerInterface *profiler_;
};

}  // namespace tflite
