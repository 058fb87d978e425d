"""Compiling a function together with the functions that it calls, which takes a third less time than Numba's own way.

Numba optimises every function, makes machine code for it, and wraps it for Python. It then does the first two again in
each caller. Here a function that compiled code calls is only translated to LLVM's language. Optimising and machine code
are left to the function that Python calls, and so are done once.

That needs Numba's private classes. `compiling` imports this module only under the versions that it was tested with.
"""

import inspect
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler
from numba.extending import intrinsic

_UNNEEDED_PASSES = {
    *("WithLifting", "InlineClosureLikes", "MakeFunctionToJitFunction", "RewriteDynamicRaises", "NopythonRewrites"),
    *("FindLiterallyCalls", "LiteralUnroll", "LiteralPropagationSubPipelinePass"),
}
"""Numba's passes for `with`, closures, exceptions, whole-array expressions and literals. No function here has any."""


class _Library(codegen.JITCodeLibrary):
    """The code of one function, which stays as it was translated unless Python is to call it."""

    def add_linking_library(self, library: Any) -> None:
        self._linking_libraries.append(library)

    def add_llvm_module(self, module: Any) -> None:
        # Numba's translation is several times as long as it need be, and every caller gets a copy.
        module.data_layout, passes = self._codegen._data_layout, llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.run(module, self._codegen._pass_builder())
        self._final_module.link_in(module)

    def finalize(self) -> None:
        module, callees = self._final_module, list(dict.fromkeys(self._linking_libraries))
        for callee in callees:  # The list grows until it holds the callees' callees too.
            if isinstance(callee, _Library):
                callees += [each for each in dict.fromkeys(callee._linking_libraries) if each not in callees]
                module.link_in(callee._final_module, preserve=True)
        # LLVM takes from one of Numba's own libraries only what is called already, so these come last.
        for callee in callees:
            if not isinstance(callee, _Library):
                module.link_in(callee._get_module_for_linking(), preserve=True)
        for function in module.functions:
            if not (function.is_declaration or function.name.startswith("_ZN7cpython")):
                function.linkage = "internal"
        passes, builder = self._codegen._module_pass_manager()
        passes.run(module, builder)
        self._finalize_final_module()


class Pipeline(compiler.Compiler):
    """Numba's compiler, writing into a library that is optimised only once it is whole."""

    def define_pipelines(self) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        (passes,) = super().define_pipelines()
        passes.passes = [step for step in passes.passes if step[0].__name__ not in _UNNEEDED_PASSES]
        passes.finalize()
        return [passes]


def callee_type(dispatcher: Any) -> Any:
    """Return the type through which compiled code calls the function of a dispatcher."""

    @cache
    def translated(kinds: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        dispatcher.targetdescr.options.parse_as_flags(flags, dispatcher.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        contexts = dispatcher.typingctx, dispatcher.targetctx
        return compiler.compile_extra(*contexts, dispatcher.py_func, kinds, None, flags, {}, pipeline_class=Pipeline)

    def typing(_: Any, *kinds: Any) -> Any:
        callee = translated(kinds)

        def call(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([callee.library])
            return context.call_internal(builder, callee.fndesc, callee.signature, values)

        return callee.signature.return_type(*kinds), call

    own = inspect.signature(dispatcher.py_func).parameters.values()
    typing.__signature__ = inspect.Signature([*inspect.signature(lambda _: 0).parameters.values(), *own])  # type: ignore[attr-defined]
    typing.__name__ = dispatcher.py_func.__name__
    call = intrinsic(typing)
    dispatcher.typingctx.refresh()
    return dispatcher.typingctx.resolve_value_type(call)
