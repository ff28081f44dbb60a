module gpualloc

go 1.24
