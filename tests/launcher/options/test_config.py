"""--config, through the real binary."""

import re

JOB = """
    # réglages
    nproc_per_node = 2
    role = "entraîneur"
    max-restarts = 1
    rdzv-id = "file"
    no-python = true
    script = "printenv"
    args = ["ROLE_NAME"]
"""


def test_a_file_holds_the_whole_job_however_it_was_saved(muster):
    path = muster.script(JOB, "job.toml")
    assert muster.run("--config", path).out == "entraîneur\n" * 2
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert muster.run(env={"PET_CONFIG": path}).out == "entraîneur\n" * 2
    assert muster.run("--config", path, "echo", "typed").out == "typed\n" * 2


def test_a_dry_run_shows_where_each_value_came_from(muster):
    muster.script(JOB, "job.toml")
    env = {"PET_RDZV_ID": "variable", "PET_MAX_RESTARTS": 2}
    out = muster.run("--config", "job.toml", "--max-restarts", 3, "--dry-run", env=env).out
    origins = dict(re.findall(r"^  (--\S+) +from (.*)$", out, re.MULTILINE))
    assert origins["--max-restarts=3"] == "the command line"
    assert origins["--rdzv-id=variable"] == "PET_RDZV_ID"
    assert origins["--nproc-per-node=2"] == "job.toml:2"
    assert "TORCHELASTIC_MAX_RESTARTS=3" in out
    assert "TORCHELASTIC_RUN_ID=variable" in out


def test_a_flag_turns_off_a_switch_that_the_file_turned_on(muster):
    muster.script(JOB, "job.toml")
    job = muster.run("--config", "job.toml", "--no-python=false", muster.script("print(6 * 7)"))
    assert job.out == "42\n" * 2


def test_mistakes_name_the_file_and_line(muster):
    for text, message in [
        (
            "\nmax_restart = 3",
            "job.toml:2: 'max_restart': there is no such flag; did you mean max-r",
        ),
        ("warm =\xa0true", "job.toml:1: cannot read 'warm =\xa0true' (it holds a no-break space)"),
        ("warm = true\rfold = true", "(lines must end in LF or CRLF)"),
        ('script = ""', "job.toml:1: 'script': it is empty"),
        ("\n\nnnodes = 0", "--nnodes (from job.toml:3): '0' is not a whole number"),
    ]:
        (muster.folder / "job.toml").write_text(text)
        assert message in muster.run("--config", "job.toml", "train.py", status=2).err
    for path, message in [
        ("missing.toml", "cannot read missing.toml: No such file"),
        (".", "cannot read .: Is a directory"),
        ("/dev/zero", "over the limit of 64"),
    ]:
        assert message in muster.run("--config", path, "train.py", status=2).err
