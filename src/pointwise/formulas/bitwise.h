// Logic on truth values and on bits.

struct LogicalAnd : Formula<2, kOnBool | kTakesTruth> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a & b;
  }
};

struct LogicalOr : Formula<2, kOnBool | kTakesTruth> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a | b;
  }
};

struct LogicalXor : Formula<2, kOnBool | kTakesTruth> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a ^ b;
  }
};

struct LogicalNot : Formula<1, kOnBool | kTakesTruth> {
  template <class T>
  WICK_FN static T value(T x) {
    return x ^ 1;
  }
};

struct BitwiseAnd : Formula<2, kOnBool | kOnInteger> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a & b;
  }
};

struct BitwiseOr : Formula<2, kOnBool | kOnInteger> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a | b;
  }
};

struct BitwiseXor : Formula<2, kOnBool | kOnInteger> {
  template <class T>
  WICK_FN static T value(T a, T b) {
    return a ^ b;
  }
};

struct BitwiseNot : Formula<1, kOnInteger> {
  template <class T>
  WICK_FN static T value(T x) {
    return ~x;
  }
};

struct ShiftLeft : Formula<2, kOnInteger> {
  template <class T>
  WICK_FN static T value(T x, T count) {
    return x << count;
  }
};

struct ShiftRight : Formula<2, kOnInteger> {
  template <class T>
  WICK_FN static T value(T x, T count) {
    return x >> count;
  }
};
