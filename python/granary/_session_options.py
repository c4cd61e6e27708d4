"""The options of an `InferenceSession`, which have ONNX Runtime's names."""

from typing import Any

# The calls that put other weights or operators in the model.
CHANGING_CALLS = (
    "add_initializer",
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
    "register_custom_ops_library",
)
# The configuration entries that do so. The others only tune or approximate.
CHANGING_ENTRIES = ("session.model_external_initializers_file_folder_path",)


class Recording:
    """Notes the calls whose effects ONNX Runtime's options do not show, and passes them on."""

    def __init__(self) -> None:
        super().__init__()
        self.fixed_dimensions: dict[str, int] = {}
        self.unsupported: list[str] = []

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        self.fixed_dimensions[name] = extent
        self._pass_on("add_free_dimension_override_by_name", name, extent)

    def add_session_config_entry(self, key: str, value: str) -> None:
        if key in CHANGING_ENTRIES:
            self.unsupported.append(key)
        self._pass_on("add_session_config_entry", key, value)

    def _pass_on(self, call: str, *arguments: object) -> None:
        if inherited := getattr(super(), call, None):
            inherited(*arguments)


def _record_as_unsupported(call: str) -> None:
    def method(self: Recording, *arguments: object) -> None:
        self.unsupported.append(call)
        self._pass_on(call, *arguments)

    setattr(Recording, call, method)


for _call in CHANGING_CALLS:
    _record_as_unsupported(_call)


class SessionOptions(Recording):
    """Takes any of ONNX Runtime's attributes. Those that only tune it have no effect."""

    intra_op_num_threads = 0
    optimized_model_filepath = ""
    enable_profiling = False

    def add_free_dimension_override_by_denotation(self, denotation: str, extent: int) -> None:
        """Does nothing: the dimension stays symbolic, which gives the same results."""


def unsupported_option(options: Any) -> str | None:
    """Returns the first option that would change a result, or ask for a file, if there is one."""
    asks_for_files = [
        x for x in ("optimized_model_filepath", "enable_profiling") if getattr(options, x)
    ]
    return next(iter([*getattr(options, "unsupported", ()), *asks_for_files]), None)
