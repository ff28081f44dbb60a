# The compiled module. Each area of the library is a submodule, with its stub beside this file.
