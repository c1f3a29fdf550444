"""Starts real ranks on this machine, and the training example with and without them."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

RANKS, TRAIN = os.environ["RANKS"], os.environ["TRAIN"]
DIGITS = Path(__file__).resolve().parents[2] / "examples/train/digits"
MPIRUN = shutil.which("mpirun")
# Open MPI asks for these; other launchers ignore them.
os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
os.environ.update(PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe", OMPI_MCA_rmaps_base_oversubscribe="1")
os.environ.setdefault("ASAN_OPTIONS", f"suppressions='{Path(__file__).with_name('asan_suppressions.txt')}'")
needs_mpi = unittest.skipUnless(MPIRUN, "there is no mpirun on PATH")


def job(ranks, *command):
    return [*([MPIRUN, "-n", str(ranks)] if ranks > 1 else []), *map(str, command)]


def run(ranks, *command):
    done = subprocess.run(job(ranks, *command), capture_output=True, text=True, timeout=120, check=False)
    return done.returncode, done.stdout + done.stderr


class Library(unittest.TestCase):
    def check_passes(self, ranks):
        status, output = run(ranks, RANKS)
        self.assertEqual((status, output.count("PASSED")), (0, ranks), output)

    def test_one_rank_needs_no_mpi(self):
        self.check_passes(1)

    @needs_mpi
    def test_several_ranks(self):
        for ranks in (2, 3):
            self.check_passes(ranks)

    @needs_mpi
    def test_a_rank_that_leaves_ends_the_job(self):
        for how, phrase in (("WithAnError", ""), ("TooEarly", "the end of the program")):
            status, output = run(2, RANKS, "--gtest_also_run_disabled_tests", f"--gtest_filter=*{how}")
            self.assertNotEqual(status, 0, output)
            self.assertIn(phrase, output)


class Example(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def train(self, ranks, checkpoint, *flags):
        status, output = run(ranks, TRAIN, DIGITS, "--checkpoint", self.folder / checkpoint, *flags)
        self.assertEqual(status, 0, output)
        return output

    def assert_same(self, first, second):
        self.assertTrue((self.folder / first).read_bytes() == (self.folder / second).read_bytes())

    def test_reaches_98_percent_and_resumes_bit_for_bit(self):
        output = self.train(1, "whole.pt")
        self.assertGreaterEqual(float(re.findall(r"([\d.]+)%", output)[-1]), 98, output)
        self.train(1, "resumed.pt", "--epochs", 2)
        self.assertIn("after epoch 2", self.train(1, "resumed.pt"))
        self.assert_same("whole.pt", "resumed.pt")

    @needs_mpi
    def test_a_killed_rank_ends_the_job_and_leaves_a_whole_checkpoint(self):
        # Each rank gives its process's number before it becomes the example.
        announced = ["sh", "-c", 'echo "$$"; exec "$@"', "sh", TRAIN, DIGITS]
        command = job(2, *announced, "--checkpoint", self.folder / "killed.pt", "--epochs", 10000)
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as launcher:
            try:
                victim = int(next(line for line in launcher.stdout if line.strip().isdigit()))
                next(line for line in launcher.stdout if line.startswith("epoch"))
                os.kill(victim, signal.SIGKILL)
                launcher.communicate(timeout=60)
            finally:
                launcher.terminate()
        self.assertNotEqual(launcher.returncode, 0)
        saved = int(re.search(r"after epoch (\d+)", self.train(2, "killed.pt", "--epochs", 1))[1])
        self.train(2, "killed.pt", "--epochs", saved + 1)
        self.train(2, "whole.pt", "--epochs", saved + 1)
        self.assert_same("whole.pt", "killed.pt")


if __name__ == "__main__":
    unittest.main()
