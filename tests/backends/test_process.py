import os
import sys

from ck_matrix.backends.process import KEPT_BYTES, Finished, execute


def test_a_flood_is_logged_whole_and_kept_in_part(tmp_path, capfd):
    flood = f"print('a.cpp:1: error: first'); print('x\\n' * {2 * KEPT_BYTES}); print('last')"
    finished = execute([sys.executable, "-Sc", flood], tmp_path)
    assert len(finished.output) == 2 * KEPT_BYTES
    assert finished.clipped
    assert finished.output.endswith("last\n")
    assert str(finished) == "exit status 0: a.cpp:1: error: first"
    assert capfd.readouterr().out.count("x") >= 2 * KEPT_BYTES


def test_children_stay_in_the_process_group(tmp_path):
    finished = execute([sys.executable, "-Sc", "import os; print(os.getpgrp())"], tmp_path, log=False)
    assert finished == Finished(0, f"{os.getpgrp()}\n")


def test_a_silent_tool_is_given_up_on(tmp_path):
    assert execute(["sleep", "600"], tmp_path, log=False, timeout=0.05) == Finished(-9, "no answer in 0.05 s")


def test_a_program_that_cannot_start(tmp_path):
    assert execute(["./gone"], tmp_path) == Finished(
        127, "./gone cannot be started: No such file or directory"
    )


def test_an_error_is_found_among_colours():
    output = "a.cpp:1: \x1b[0;1;31merror: \x1b[0mno\n1 error generated.\n"
    assert Finished(1, output).complaint == "a.cpp:1: error: no"
