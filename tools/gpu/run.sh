#!/bin/bash
# Runs a bundle made by bundle.py: run.sh LOG_FOLDER [STEP...]. The steps are the functions below; the default is all.
# Each writes STEP.log. ROWS chooses rows of the benchmark, and SANITIZED the tests that compute-sanitizer watches.
set -u
logs=$(realpath "${1:?usage: run.sh LOG_FOLDER [tests] [sanitizer] [cpu] [libtorch] [bench]}")
shift
steps=" ${*:-tests sanitizer cpu libtorch bench} "
mkdir -p "$logs"
cd "$(dirname "$0")" || exit

# PyTorch's wheels may hold the only cuDNN on the machine.
wheels=$(python3 -c 'import nvidia, glob; print(*(p for r in nvidia.__path__ for p in glob.glob(r + "/*/lib")), sep=":")' 2>/dev/null)
export LD_LIBRARY_PATH="$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}${wheels:+:$wheels}"

# Prints a command's output in one piece, since several run at once, and fails unless it passed or was skipped.
attempt() {
  local output status start=$SECONDS
  output=$(timeout "${LIMIT:-100}" "$@" 2>&1)
  status=$?
  printf '== %s: exit %d after %d s\n%s\n' "$*" "$status" $((SECONDS - start)) "$output"
  ((status == 0 || status == 77))
}

# Runs a command as several processes that share its samples.
shared() {
  local failed=0 jobs=() count=$1
  shift
  for ((share = 0; share < count; ++share)); do
    WICK_SHARE=$share/$count attempt "$@" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || failed=1; done
  return $failed
}

tests() {
  local failed=0
  for program in tests/cuda/cuda_*; do
    case $program in
      *absence*) CUDA_VISIBLE_DEVICES=-1 attempt "$program" --gtest_brief=1 ;;
      *ops_test) shared 14 "$program" --gpu --gtest_brief=1 ;;
      *) attempt "$program" --gpu --gtest_brief=1 ;;
    esac || failed=1
  done
  return $failed
}

sanitizer() {
  WICK_CUDA_NO_MEMORY_CACHE=1 shared 6 compute-sanitizer --error-exitcode 1 --print-limit 10 \
    tests/cuda/cuda_ops_test --gpu --gtest_brief=1 --gtest_filter="${SANITIZED:-Ops.*:-*_formulas}"
}

# GPU machines often have an instruction set that others lack.
cpu() {
  local failed=0
  for program in tests/*_test; do
    [[ $program =~ mkldnn|factorization ]] && continue # Their libraries are too large for the bundle.
    WICK_CPU_CAPABILITY=avx512 attempt "$program" --gtest_brief=1 || failed=1
  done
  return $failed
}

libtorch() { attempt python3 bench/cuda/compare.py . --libtorch --build-only; }

bench() {
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
  grep -m1 'model name' /proc/cpuinfo
  attempt python3 bench/cuda/compare.py . --rows "${ROWS:-.}" $([[ -x bench/cuda/libtorch_driver ]] && echo --libtorch)
}

step() {
  [[ $steps == *" $1 "* ]] || return 0
  "$1" >"$logs/$1.log" 2>&1
  local status=$?
  grep '^== ' "$logs/$1.log"
  return $status
}

# The steps that need no GPU run beside those that check it. The benchmark runs alone.
result=0
step cpu & cpu_job=$!
step libtorch & libtorch_job=$!
step tests || result=1
step sanitizer || result=1
wait $cpu_job || result=1
wait $libtorch_job || result=1
step bench || result=1
exit $result
