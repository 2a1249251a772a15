//! The suites: what each needs, and which of its tests are drawn from.

pub(super) struct Suite {
    pub name: &'static str,
    /// From Debian.
    pub packages: &'static str,
    /// From PyPI.
    pub wheels: &'static str,
    pub tests: Tests,
}

pub(super) enum Tests {
    /// The GoogleTest programs whose paths below `/usr/libexec/rocm` start with `programs`. Each run
    /// takes one of `shards` parts of the tests that `arguments` choose.
    Google {
        programs: &'static str,
        arguments: &'static str,
        shards: u32,
    },
    /// The same for one program, whose cases are the records of the file `table`. `command` reads a
    /// part of them from a file of that name in `/tmp`.
    Table {
        command: &'static str,
        table: &'static str,
        shards: u32,
    },
    /// ggml's `test-backend-ops`, with a run for each operation.
    Ggml,
    /// All cases of our `use_NAME.py`.
    Script,
    /// Our conformance suite on a hardware backend, over ROCm's own library. `hip` is the major
    /// version of that for the HIP backend, and `None` stands for the OpenCL backend.
    Conformance { hip: Option<u32> },
}

impl Suite {
    /// Whether its libraries and programs are built for a target, or its compiler knows that.
    pub fn has_code_for(&self, target: &str) -> bool {
        let built = match self.name {
            "rocblas" | "rocfft" | "rocrand" | "rocsparse" | "miopen" | "jax" => {
                "gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201"
            }
            "hipblaslt" => "gfx90a gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201",
            // Both have kernels for gfx950 too. RCCL was built without a flag that it insists on
            // there, and CuPy needs rocBLAS.
            "rccl" | "cupy" => "gfx90a gfx942 gfx1030 gfx1100 gfx1101 gfx1200 gfx1201",
            "llama" => "gfx90a gfx1030 gfx1100 gfx1101 gfx1102",
            "triton" | "iree" => return !target.starts_with("gfx10"),
            _ => return true,
        };
        built.split(' ').any(|it| target.starts_with(it))
    }

    /// Whether it has more tests than there is time for.
    pub fn is_sampled(&self) -> bool {
        !matches!(self.tests, Tests::Script | Tests::Conformance { .. })
    }
}

const fn google(
    name: &'static str,
    packages: &'static str,
    programs: &'static str,
    arguments: &'static str,
    shards: u32,
) -> Suite {
    Suite {
        name,
        packages,
        wheels: "",
        tests: Tests::Google {
            programs,
            arguments,
            shards,
        },
    }
}

const fn script(name: &'static str, packages: &'static str, wheels: &'static str) -> Suite {
    Suite {
        name,
        packages,
        wheels,
        tests: Tests::Script,
    }
}

const fn conformance(name: &'static str, packages: &'static str, hip: Option<u32>) -> Suite {
    Suite {
        name,
        packages,
        wheels: "",
        tests: Tests::Conformance { hip },
    }
}

const MATHS: &str = "libhipblas3 libhipblaslt1 libhipfft0 libhiprand1 libhipsolver1 libhipsparse4 \
    libmiopen1 librccl1 libroctx64-4 librocprofiler-register-0 libhipcub-dev librocthrust-dev gcc";

/// The numbers of shards are primes, so that a shard does not follow a pattern in the parameters.
pub(super) const SUITES: &[Suite] = &[
    Suite {
        name: "rocblas",
        packages: "librocblas5-tests",
        wheels: "",
        tests: Tests::Table {
            command: "/usr/libexec/rocm/librocblas5-tests/rocblas-test \
                --data /tmp/rocblas_gtest.data --gtest_filter=*quick*-*known_bug*",
            table: "/usr/share/librocblas5-tests/data/rocblas_gtest.data",
            shards: 1009,
        },
    },
    google(
        "hipblaslt",
        "libhipblaslt1-tests",
        "libhipblaslt1-tests/hipblaslt-test",
        "--gtest_filter=*quick*",
        7,
    ),
    google(
        "rocfft",
        "librocfft0-tests",
        "librocfft0-tests/rocfft-test",
        "--seed=1 --test_prob=0.05 --callback_prob=1 \
         --gtest_filter=small_1D/accuracy*:callback/*:scaling/*",
        11,
    ),
    google(
        "rocrand",
        "librocrand1-tests",
        "librocrand1-tests/test_",
        "",
        11,
    ),
    Suite {
        name: "rocsparse",
        packages: "librocsparse1-tests",
        wheels: "",
        tests: Tests::Table {
            command: "ROCSPARSE_CLIENTS_TEST_DATA_DIR=/tmp/ \
                /usr/libexec/rocm/librocsparse1-tests/rocsparse-test --gtest_filter=quick/*",
            table: "/usr/share/librocsparse1-tests/data/rocsparse_test.data",
            shards: 307,
        },
    },
    // Debian's MIOpen lacks the kernels that are written in assembly, which most fused convolutions
    // use too.
    google(
        "miopen",
        "libmiopen1-tests librocrand-dev",
        "libmiopen1-tests/miopen_gtest",
        "--gtest_filter=Smoke/GPU_*-*Large*:*Tuning*:*GPU_ConvBias*:*SolverAsm*:*Wino*",
        53,
    ),
    Suite {
        name: "llama",
        packages: "llama.cpp-tests libggml0-backend-hip",
        wheels: "",
        tests: Tests::Ggml,
    },
    script("triton", "gcc python3-dev", "triton==3.9.0 numpy"),
    script(
        "iree",
        "",
        "iree-base-compiler==3.14.0 iree-base-runtime==3.14.0",
    ),
    script("tinygrad", "", "tinygrad==0.14.0 numpy"),
    script("cupy", MATHS, "cupy-rocm-7-0==14.2.0"),
    script(
        "jax",
        MATHS,
        "jax==0.10.2 jax-rocm7-plugin==0.10.2 jax-rocm7-pjrt==0.10.2",
    ),
    script("openmm", "", "openmm==8.6.1 openmm-hip-7==8.6.1"),
    script("rccl", "librccl1", "numpy"),
    script("hashcat", "hashcat", ""),
    script("rocm", "rocminfo clinfo rocm-opencl-icd", ""),
    script("oracle", "", ""),
    conformance("backend-hip6", "libamdhip64-6", Some(6)),
    conformance("backend-hip7", "", Some(7)),
    conformance("backend-opencl", "ocl-icd-libopencl1 rocm-opencl-icd", None),
];
