"""Tests when ./dev redoes its set-up, which files it lints, and how it reads its command line."""

import contextlib
import io
import shutil
import subprocess
import tempfile
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from dev.cli import ctest_selection, main, parse
from dev.lint import repository_files
from dev.system import DevError, provide


class InScratchFolder(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        self.stderr = stack.enter_context(contextlib.redirect_stderr(io.StringIO()))


class ProvideTest(InScratchFolder):
    def setUp(self):
        super().setUp()
        self.folder = self.scratch / "deps/library"
        self.fills = 0

    def fill(self):
        self.fills += 1
        (self.folder / f"from_fill_{self.fills}").touch()

    def contents(self):
        return [path.name for path in self.folder.glob("from_*")]

    def test_the_same_recipe_fills_once(self):
        for _ in range(2):
            self.assertEqual(provide(self.folder, ["a==1"], self.fill), self.folder)
        self.assertEqual(self.fills, 1)

    def test_a_new_recipe_starts_from_empty(self):
        provide(self.folder, ["a==1"], self.fill)
        provide(self.folder, ["a==2"], self.fill)
        self.assertEqual(self.contents(), ["from_fill_2"])

    def test_an_interrupted_fill_is_trusted_for_no_recipe(self):
        def interrupted():
            (self.folder / "from_interrupted").touch()
            raise KeyboardInterrupt

        for retried in ["a==1", "a==2"]:
            provide(self.folder, ["a==1"], self.fill)
            with self.assertRaises(KeyboardInterrupt):
                provide(self.folder, ["a==2"], interrupted)
            provide(self.folder, [retried], self.fill)
            self.assertEqual(self.contents(), [f"from_fill_{self.fills}"])

    def test_a_moved_folder_is_filled_again(self):
        provide(self.folder, ["a==1"], self.fill)
        self.folder = self.folder.rename(self.scratch / "elsewhere")
        provide(self.folder, ["a==1"], self.fill)
        self.assertEqual(self.contents(), ["from_fill_2"])

    def test_runs_at_the_same_time_share_one_fill(self):
        def slow_fill():
            time.sleep(0.05)
            self.fill()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: provide(self.folder, ["a==1"], slow_fill), range(4)))
        self.assertEqual(self.fills, 1)


@unittest.skipUnless(shutil.which("git"), "needs git")
class RepositoryFilesTest(InScratchFolder):
    def setUp(self):
        super().setUp()
        for name in ["src/tracked.cpp", "src/with space.h", "src2/deleted.cpp", "src2/new.py", "build/ignored.cpp"]:
            (self.scratch / name).parent.mkdir(exist_ok=True)
            (self.scratch / name).touch()
        (self.scratch / ".gitignore").write_text("/build/\n.gitignore\n")
        for command in (["init", "--quiet"], ["add", "src", "src2/deleted.cpp"]):
            subprocess.run(["git", *command], cwd=self.scratch, check=True)
        (self.scratch / "src2/deleted.cpp").unlink()

    def files(self, *names):
        return [str(file) for file in repository_files([self.scratch / name for name in names], self.scratch)]

    def test_lists_new_files_but_not_ignored_or_deleted_ones(self):
        self.assertEqual(self.files(), ["src/tracked.cpp", "src/with space.h", "src2/new.py"])

    def test_paths_choose_files_and_folders(self):
        self.assertEqual(self.files("src", "src/tracked.cpp"), ["src/tracked.cpp", "src/with space.h"])

    def test_a_mistyped_path_does_not_pass_as_clean(self):
        with self.assertRaisesRegex(DevError, "scr holds no file"):
            self.files("scr")


class CommandLineTest(InScratchFolder):
    def test_preset_goes_before_or_after_the_command(self):
        self.assertEqual(parse(["test"]).preset, "release")
        self.assertEqual(parse(["--preset", "minimal", "test"]).preset, "minimal")
        self.assertEqual(parse(["test", "--preset", "sanitize"]).preset, "sanitize")

    def test_only_bench_passes_on_unknown_flags(self):
        options = parse(["bench", "add", "--threads=3"])
        self.assertEqual((options.filter, options.flags), ("add", ["--threads=3"]))
        with self.assertRaises(SystemExit):
            parse(["test", "--threads=3"])

    def test_run_takes_a_photo_or_gpt2_and_a_prompt(self):
        self.assertEqual(parse(["run", "./gpt2"]).image.name, "gpt2")
        options = parse(["--preset", "minimal", "run", "gpt2", "--dtype", "float16", "run gpt2"])
        self.assertEqual((options.prompt, options.dtype, options.preset), ("run gpt2", "float16", "minimal"))

    def test_installs_is_a_command_and_install_is_a_filter(self):
        self.assertEqual(parse(["test", "installs", "static"]).names, ["static"])
        self.assertEqual(parse(["test", "install"]).filter, "install")

    def test_cuda_selects_a_label_and_other_words_select_names(self):
        self.assertEqual(ctest_selection(None), [])
        self.assertEqual(ctest_selection("cuda"), ["--label-regex", "^cuda$"])
        self.assertEqual(ctest_selection("Half"), ["--tests-regex", "Half"])

    def test_a_missing_photo_is_reported_before_any_set_up(self):
        photo = self.scratch / "missing.jpg"
        self.assertEqual(main(["run", str(photo)]), 1)
        self.assertEqual(self.stderr.getvalue(), f"dev: {photo} is not a file\n")
