import textwrap

import pytest


@pytest.fixture
def install(muster):
    """Installs a module for the test's jobs. Its `warm()` says whether the template imported it."""
    site = muster.folder / "site-packages"
    muster.env["PYTHONPATH"] = str(site)

    def write(name, source=""):
        tail = (
            "\nimport os as _os\ndef warm(importer=_os.getpid()): return importer != _os.getpid()\n"
        )
        return muster.script(textwrap.dedent(source) + tail, f"site-packages/{name}.py")

    write("heavy")
    return write
