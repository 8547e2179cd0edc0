"""Makes `import gradewell` find gradewell-client's copy of the package.

That copy is in `gradewell_client/`, so that no file belongs to the server's distribution too, and
uninstalling one leaves the other whole. Python prefers a package to a module in the same folder,
so beside the server this file is never run.
"""


def _become_the_package() -> None:
    import sys
    from importlib.util import spec_from_file_location
    from pathlib import Path

    # A server that is further along the path, as an editable one is, has all that the client has.
    others = [folder for folder in sys.path if Path(folder).name != "gradewell_client"]
    own = Path(__file__).with_name("gradewell_client")
    files = (Path(one, "gradewell/__init__.py").absolute() for one in (*others, own))
    spec = spec_from_file_location("gradewell", next(filter(Path.is_file, files)))

    module = sys.modules["gradewell"]
    module.__file__, module.__package__ = spec.origin, "gradewell"
    module.__path__ = module.__spec__.submodule_search_locations = spec.submodule_search_locations
    spec.loader.exec_module(module)


if __name__ == "__main__":
    import runpy

    runpy.run_module("gradewell.__main__", run_name="__main__")
else:
    _become_the_package()
