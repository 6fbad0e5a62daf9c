/* The operations on two values. A NaN in either gives NaN. */
#define ADD(a, b) ((a) + (b))
#define SUBTRACT(a, b) ((a) - (b))
#define MULTIPLY(a, b) ((a) * (b))
#define DIVIDE(a, b) ((a) / (b))
#define SQUARED_DIFFERENCE(a, b) (((a) - (b)) * ((a) - (b)))
#define PRELU(a, b) ((a) > 0 ? (a) : (a) * (b))
#define LARGER(a, b) ((a) > (b) ? (a) : (a) <= (b) ? (b) : (a) + (b))
#define SMALLER(a, b) ((a) < (b) ? (a) : (a) >= (b) ? (b) : (a) + (b))
