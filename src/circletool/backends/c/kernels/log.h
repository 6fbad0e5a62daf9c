/* The lines that `circletool compare` reads. Numbers are formatted here, since many boards' printf lacks widths. */
#include "common.h"

enum { LOG_BYTES_PER_LINE = 32 };

struct log {
  void (*print)(const char *line);
  const int32_t *whole; /* the tensors to print in full, and then -1 */
  uint32_t model, run;
  size_t length;
  char line[64 + 2 * LOG_BYTES_PER_LINE];
};

static uint32_t log_crc32(const void *data, size_t size) {
  uint32_t crc = UINT32_MAX;
  for (size_t i = 0; i < size; i++) {
    crc ^= ((const uint8_t *)data)[i];
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1) ^ (crc & 1 ? UINT32_C(0xedb88320) : 0);
  }
  return ~crc;
}

static void log_text(struct log *out, const char *text) {
  while (*text) out->line[out->length++] = *text++;
}

static void log_hex(struct log *out, uint32_t value, int digits) {
  while (digits--) out->line[out->length++] = "0123456789abcdef"[(value >> (4 * digits)) & 15];
}

/* With a space before it. */
static void log_decimal(struct log *out, uint32_t value) {
  uint32_t unit = 1;
  while (value / unit >= 10) unit *= 10;
  log_text(out, " ");
  for (; unit; unit /= 10) log_hex(out, value / unit % 10, 1);
}

static void log_start_line(struct log *out, const char *words) {
  out->length = 0;
  log_text(out, "@ct1 ");
  log_hex(out, out->model, 8);
  log_decimal(out, out->run);
  log_text(out, " ");
  log_text(out, words);
}

static void log_finish_line(struct log *out) {
  const uint32_t check = log_crc32(out->line, out->length);
  log_text(out, " *");
  log_hex(out, check, 8);
  out->line[out->length] = '\0';
  out->print(out->line);
}

static inline void log_begin(struct log *out) {
  log_start_line(out, "begin compiled");
  log_finish_line(out);
}

static inline void log_tensor(struct log *out, int32_t index, const void *data, uint32_t size, int is_whole) {
  log_start_line(out, "sum");
  log_decimal(out, (uint32_t)index);
  log_decimal(out, size);
  log_text(out, " ");
  log_hex(out, log_crc32(data, size), 8);
  log_finish_line(out);
  for (const int32_t *listed = out->whole; *listed >= 0; listed++) is_whole |= *listed == index;
  for (uint32_t at = 0; is_whole && at < size; at += LOG_BYTES_PER_LINE) {
    log_start_line(out, "hex");
    log_decimal(out, (uint32_t)index);
    log_decimal(out, at);
    log_text(out, " ");
    for (uint32_t i = at; i < size && i < at + LOG_BYTES_PER_LINE; i++) log_hex(out, ((const uint8_t *)data)[i], 2);
    log_finish_line(out);
  }
}

/* Returns the status. */
static inline int log_end(struct log *out, int status) {
  log_start_line(out, "end");
  log_decimal(out, (uint32_t)status);
  log_finish_line(out);
  out->run++;
  return status;
}
