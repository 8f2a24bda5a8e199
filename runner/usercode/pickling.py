"""Sends a function to the worker, with what cloudpickle alone cannot send: kernels, extensions, compiled code."""

import copyreg
import gc
import importlib.util
import inspect
import io
import linecache
import marshal
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from importlib.machinery import ExtensionFileLoader
from pathlib import Path
from pkgutil import resolve_name
from types import BuiltinFunctionType, CodeType, MethodType, ModuleType
from typing import Any

import cloudpickle

from runner.backends.protocol import Array
from runner.files.digests import file_digest
from runner.spec.errors import ConfigError
from runner.usercode.arrays import Order, host_array, order_of, restored, tensor_of
from runner.usercode.extensions import imported
from runner.usercode.reads import is_installed
from runner.usercode.torch_state import adopt_settings, callers_settings

_JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
# cloudpickle's list of modules is global.
_registering = threading.Lock()


def pickled(function: object, name: str) -> bytes:
    """Pickles, one after another: the source lines and settings that the function needs, itself, and its operators."""
    with _scripts_by_value(), io.BytesIO() as file:
        pickler = _Pickler(file)
        try:
            pickler.dump(function)
            # torch.ops finds an operator by its name, so nothing in the function leads to it.
            pickler.dump([operator for operator in _own_operators() if operator._name in pickler.names])
        except Exception as error:
            remedy = "let the function make that itself, or put it in a file and give 'file.py:function'"
            raise ConfigError(f"{name} cannot be sent to the worker ({error}): {remedy}") from None
        lines = {file: linecache.getlines(file) for file in sorted(pickler.files)}
        return bytes(cloudpickle.dumps((lines, callers_settings()))) + file.getvalue()


@contextmanager
def _scripts_by_value() -> Iterator[None]:
    """The worker may be unable to import them, or find them edited since. Packages it imports itself."""
    with _registering, ExitStack() as registered:
        already = cloudpickle.list_registry_pickle_by_value()
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and name not in already and _is_a_script(name, module):
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


@lru_cache(maxsize=2**15)
def _is_a_script(name: str, module: ModuleType) -> bool:
    top = sys.modules.get(name.partition(".")[0])
    if top and vars(top).get("__path__") and vars(top).get("__file__"):
        return False
    file = vars(module).get("__file__")
    is_python = file.endswith(".py") and not is_installed(file) if isinstance(file, str) else False
    # A module that is made by exec() has neither.
    return module.__name__ == name and (is_python or not (file or module.__spec__ or top is not module))


def _is_own_extension(module: object) -> bool:
    if type(module) is not ModuleType or not isinstance(vars(module).get("__loader__"), ExtensionFileLoader):
        return False
    return "." not in module.__name__ and not is_installed(str(module.__file__))


def _is_a(value: object, library: str, *names: str) -> bool:
    """Without importing the library."""
    return any(base.__name__ in names and base.__module__.startswith(library) for base in type(value).__mro__)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """`files` and `names` are those of the code that it has sent. A notebook's cells are on no disk."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.files: set[str] = set()
        self.names: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.files |= set() if is_installed(value.co_filename) else {value.co_filename}
            self.names |= _names_in(value)
            # cloudpickle may drop the file's name. marshal's bytes vary with reference counts, unless of a new copy.
            return marshal.loads, (marshal.dumps(marshal.loads(marshal.dumps(value))),)
        ways = _of_extension, _of_triton, _of_torch, _by_name
        return next(filter(None, (way(value) for way in ways)), None) or super().reducer_override(value)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _own_operators() -> list[Any]:
    defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {}).values()
    return [operator for operator in defined if not is_installed(inspect.getfile(operator._init_fn))]


def _of_operator(operator: Any) -> tuple[Any, ...]:
    """Its parts may refer to it, so they come as its state."""
    if operator not in _own_operators():
        return getattr, (sys.modules[operator._init_fn.__module__], operator._init_fn.__name__)
    kernels = {
        device: inspect.getclosurevars(inspect.unwrap(kernel)).nonlocals["fn"]
        for device, kernel in operator._backend_fns.items()
    }
    parts = {
        name: getattr(operator, name) for name in ("_init_fn", "_abstract_fn", "_setup_context_fn", "_backward_fn")
    }
    return (
        type(operator),
        (operator._namespace, operator._name, operator._schema, None),
        (kernels, parts),
        None,
        None,
        with_parts,
    )


def _of_extension(value: Any) -> tuple[Any, ...] | None:
    if _is_own_extension(value):
        return extension, (value.__name__, (path := Path(value.__file__)), file_digest(path))
    if isinstance(value, BuiltinFunctionType) and value.__module__:
        # PyTorch's loader may enter its modules nowhere.
        entered = sys.modules.get(value.__module__)
        owners = filter(_is_own_extension, [entered] if entered else gc.get_objects())
        if owner := next((owner for owner in owners if getattr(owner, value.__name__, None) is value), None):
            return getattr, (owner, value.__name__)
    return None


def _by_name(value: Any) -> tuple[Any, ...] | None:
    """For what a package holds where pickle does not look: modules of its own classes, and classes that it renamed."""
    if isinstance(value, ModuleType) and type(value) is not ModuleType:
        return resolve_name, (next((name for name, own in sys.modules.items() if own is value), value.__name__),)
    if _is_a(value, "torch.", "OpOverloadPacket", "OpOverload"):
        return resolve_name, (f"torch.ops.{value}",)
    # As the `apply` that an autograd function inherits, which would otherwise be copied with all its globals.
    if isinstance(value, MethodType) and isinstance(owner := value.__self__, type):
        is_inherited = value.__name__ not in vars(owner) and getattr(owner, value.__name__, None) == value
        return (getattr, (owner, value.__name__)) if is_inherited else None
    if isinstance(value, type) and type(value).__module__.startswith(("pybind11", "nanobind")):
        homes = [name for name in sys.modules if name.partition(".")[0] == value.__module__.partition(".")[0]]
        names = (f"{home}:{name}" for home in homes for name, own in vars(sys.modules[home]).items() if own is value)
        return (resolve_name, (name,)) if (name := next(names, None)) else None
    return None


def _of_triton(value: Any) -> tuple[Any, ...] | None:
    if not _is_a(value, "triton.", "JITFunction", "InterpretedFunction"):
        return None
    if is_installed(value.fn.__code__.co_filename):
        return getattr, (sys.modules[value.fn.__module__], value.fn.__name__)
    options = getattr(value, "kwargs", None) or vars(value)
    return triton_kernel, (value.fn, {name: options[name] for name in _JIT_OPTIONS if options.get(name)})


def _of_torch(value: Any) -> tuple[Any, ...] | None:
    if not (torch := sys.modules.get("torch")):
        return None
    if type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout is torch.strided and not value.is_quantized:
        return tensor, (
            host_array(value),
            order_of(value),
            type(value) is not torch.Tensor,
            value.requires_grad,
        )
    if _is_a(value, "torch.", "CustomOpDef"):
        return _of_operator(value)
    if _is_a(value, "torch.", "OptimizedModule"):
        return _compiled(value._orig_mod, value.dynamo_ctx)
    if inspect.isfunction(value) and hasattr(value, "get_compiler_config") and "self" in value.__code__.co_freevars:
        context = value.__closure__[value.__code__.co_freevars.index("self")].cell_contents  # type: ignore[index]
        return _compiled(vars(value)["_torchdynamo_orig_callable"], context)
    if isinstance(value, torch.nn.Module) and value._compiled_call_impl:
        # Its own way of pickling would drop the compiled call, and so time the plain one.
        return copyreg.__newobj__, (type(value),), vars(value)  # type: ignore[attr-defined]
    return None


def _compiled(original: object, context: Any) -> tuple[Any, ...]:
    backend = context.callback
    # The link to the wrapped backend has the second name up to torch 2.8.
    links = "_torchdynamo_orig_backend", "_torchdynamo_orig_callable"
    while inner := next((getattr(backend, name) for name in links if hasattr(backend, name)), None):
        backend = inner
    return compiled, (original, backend, context._dynamic)


_device = ContextVar[str]("device")
# PyTorch forgets one that nothing refers to.
_operators: dict[str, Any] = {}


def remember_source(file: str, lines: list[str]) -> None:
    """Triton compiles from these lines, and a traceback quotes them."""
    linecache.cache[file] = len(lines), None, lines, file


def unpickled(pickled: bytes, device: str) -> Any:
    """With its tensors on `device`."""
    file = io.BytesIO(pickled)
    sources, settings = pickle.load(file)
    for name, lines in sources.items():
        remember_source(name, lines)
    _device.set(device)
    function = (unpickler := pickle.Unpickler(file)).load()
    _operators.update({operator._qualname: operator for operator in unpickler.load()})
    adopt_settings(settings)
    return function


def tensor(array: Array, order: Order, is_parameter: bool, needs_grad: bool) -> Any:
    import torch

    made = restored(tensor_of(array.transpose(order).copy()).to(_device.get()), order)
    return torch.nn.Parameter(made, needs_grad) if is_parameter else made.requires_grad_(needs_grad)


def with_parts(operator: Any, state: tuple[dict[str | None, Any], dict[str, Any]]) -> None:
    kernels, parts = state
    vars(operator).update(parts)
    for device, kernel in kernels.items():
        operator.register_kernel(device, kernel)


def triton_kernel(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    import triton

    return triton.jit(function, **options)


def compiled(original: Callable[..., Any], backend: Any, dynamic: bool | None) -> Any:
    import torch._dynamo

    return torch._dynamo.optimize(backend, dynamic=dynamic)(original)


def extension(name: str, path: Path, _digest: str) -> ModuleType:
    """The digest is there to change the pickle, on which a row depends."""
    if importlib.util.find_spec("torch"):
        importlib.import_module("torch")
    return imported(name, path)
