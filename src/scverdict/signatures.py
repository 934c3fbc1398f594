"""Python functions whose keyword parameters are the options, as `Options` declares them."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Any, ParamSpec, Protocol, TypeVar

from scverdict.options import Options, Stage, declared_options

_Keywords = ParamSpec("_Keywords")
_Data = TypeVar("_Data", contravariant=True)
_Result = TypeVar("_Result", covariant=True)


class WithOptions(Protocol[_Data, _Keywords, _Result]):
    def __call__(self, data: _Data, *args: _Keywords.args, **options: _Keywords.kwargs) -> _Result: ...


def with_options(
    declaration: Callable[_Keywords, Options], *stages: Stage
) -> Callable[[Callable[[_Data, Options], _Result]], WithOptions[_Data, _Keywords, _Result]]:
    """From `function(data, options)` to `function(data, *, condition=None, ...)` with these stages' options.

    Type checkers read the parameters from `declaration`, and `help` from the function's signature.
    """
    declared = declared_options(stages)

    def decorate(function: Callable[[_Data, Options], _Result]) -> Any:
        @wraps(function)
        def public(data: Any, **given: Any) -> Any:
            return function(data, Options.parse(given, stages))

        inner = signature(function)
        keywords = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=about["default"], annotation=about["type"])
            for name, about in declared.items()
        ]
        types = {one.name: one.annotation for one in (inner.parameters["data"], *keywords)}
        public.__signature__ = inner.replace(parameters=[inner.parameters["data"], *keywords])  # type: ignore[attr-defined]
        public.__annotations__ = types | {"return": inner.return_annotation}
        described = (f"{name}\n    {about['help']}" for name, about in declared.items())
        public.__doc__ = "\n".join([cleandoc(function.__doc__ or ""), "", "Parameters", "-" * 10, *described])
        return public

    return decorate
