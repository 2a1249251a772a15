//! A kernel's names and parameters, from its metadata and, for C++, its mangled name.

use std::collections::BTreeMap;

use ironwave_amdgpu::{Access, AddressSpace, Arg, ArgKind, CodeObject};
use ironwave_core::{Error, KernelInfo, Param, ParamKind, Qualifiers, Result};
pub use ironwave_wording::demangle;
use ironwave_wording::demangle_with_parameters;

/// The largest work-group of every AMD GPU.
const MAX_GROUP_SIZE: usize = 1024;

/// The names that a C++ symbol answers to, least specific first: `scale`, `math::scale`,
/// `math::scale<float>` and `math::scale<float>(float*, int)`.
fn aliases(symbol: &str) -> Vec<String> {
    let Some(qualified) = demangle(symbol) else {
        return Vec::new();
    };
    let unscoped = split_outside_brackets(&qualified, ':')
        .pop()
        .unwrap_or_default();
    let untemplated = |name: &str| name.split('<').next().unwrap_or(name).to_owned();
    let mut names = vec![untemplated(unscoped), unscoped.to_owned()];
    names.extend([untemplated(&qualified), qualified]);
    names.extend(demangle_with_parameters(symbol));
    names
}

/// The index of the symbol that `name` means: itself, or the only one that it is short for.
pub fn find<'a>(
    symbols: impl Iterator<Item = (usize, &'a str)> + Clone,
    name: &str,
) -> Result<Option<usize>> {
    if let Some((index, _)) = symbols.clone().find(|(_, symbol)| *symbol == name) {
        return Ok(Some(index));
    }
    let letters = |text: &str| text.replace(' ', "");
    let wanted = letters(name);
    let answers = |symbol: &str| aliases(symbol).iter().any(|alias| letters(alias) == wanted);
    let found: Vec<_> = symbols.filter(|(_, symbol)| answers(symbol)).collect();
    if found.len() > 1 {
        let names = shortest_names(found.iter().map(|(_, symbol)| *symbol)).join("`, `");
        let reason = format!("`{name}` is ambiguous: use one of `{names}`");
        return Err(Error::invalid("name", reason));
    }
    Ok(found.first().map(|(index, _)| *index))
}

/// For each symbol, the plainest name that [`find`] takes for it alone.
pub fn shortest_names<'a>(symbols: impl Iterator<Item = &'a str>) -> Vec<String> {
    let all: Vec<_> = symbols.map(|symbol| (symbol, aliases(symbol))).collect();
    let mut owners = BTreeMap::<&str, Option<&str>>::new();
    for (symbol, aliases) in &all {
        for name in aliases.iter().map(String::as_str).chain([*symbol]) {
            let owner = owners.entry(name).or_insert(Some(symbol));
            *owner = owner.filter(|owner| owner == symbol);
        }
    }
    let shortest = |(symbol, aliases): &(&str, Vec<String>)| {
        let unique = aliases.iter().find(|name| owners[name.as_str()].is_some());
        unique.map_or(*symbol, String::as_str).to_owned()
    };
    all.iter().map(shortest).collect()
}

/// Kernel number `index` of `object`, under `name`. `is_hip` says that its source was HIP.
pub fn describe(object: &CodeObject, index: usize, name: &str, is_hip: bool) -> KernelInfo {
    let kernel = &object.kernels()[index];
    let args: Vec<&Arg> = kernel.explicit_args().collect();
    // Some compilers record the language of HIP as OpenCL C, but only OpenCL C has type names.
    let is_hip = is_hip
        || kernel.language.as_deref() == Some("HIP")
        || args.iter().any(|arg| arg.type_name.is_none());
    // An empty class or a parameter pack makes the two lists differ.
    let types = parameter_types(&kernel.name).filter(|types| types.len() == args.len());
    let declared = |index: usize| types.as_ref().map(|types| types[index].as_str());
    let params = args.iter().enumerate();

    let mut info = KernelInfo::default();
    info.name = name.into();
    info.params = params
        .map(|(index, arg)| param(arg, declared(index)))
        .collect();
    info.max_group_size = MAX_GROUP_SIZE.min(kernel.max_work_group_size as usize);
    info.required_group = kernel
        .required_work_group_size
        .map(|size| size.map(|n| n as usize));
    // Version 4 does not record it. Before OpenCL C 2.0, and in HIP, groups are whole.
    let is_cl2 = !is_hip && kernel.language_version.is_some_and(|[major, _]| major >= 2);
    info.partial_groups = !kernel.uniform_work_group_size && (object.version() >= 5 || is_cl2);
    info.grid_offsets = !is_hip;
    info.local_memory = kernel.group_segment_size as usize;
    info.private_memory = kernel.private_segment_size as usize;
    info.registers = kernel.vgpr_count as usize;
    info.wave_size = Some(kernel.wave_size as usize);
    info.attributes = attributes(kernel);
    info
}

fn attributes(kernel: &ironwave_amdgpu::Kernel) -> String {
    let sizes =
        |name: &str, sizes: Option<[u32; 3]>| sizes.map(|[x, y, z]| format!("{name}({x},{y},{z})"));
    let all = [
        sizes("reqd_work_group_size", kernel.required_work_group_size),
        sizes("work_group_size_hint", kernel.work_group_size_hint),
        (kernel.vec_type_hint.as_ref()).map(|name| format!("vec_type_hint({name})")),
    ];
    all.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// `declared` is the parameter's C++ type, where the mangled name has it.
fn param(arg: &Arg, declared: Option<&str>) -> Param {
    let is_pointer = arg.kind == ArgKind::GlobalBuffer;
    let declared = declared.filter(|name| name.ends_with('*') == is_pointer);
    let read_only = arg.is_const
        || arg.address_space == Some(AddressSpace::Constant)
        || [arg.access, arg.actual_access].contains(&Some(Access::ReadOnly))
        || declared.is_some_and(|name| name.ends_with(" const*"));
    let mut param = Param::new(match arg.kind {
        ArgKind::GlobalBuffer => ParamKind::Memory { read_only },
        ArgKind::DynamicSharedPointer => ParamKind::Local {
            align: arg.pointee_align.unwrap_or(16) as usize,
        },
        ArgKind::Queue => ParamKind::Queue,
        ArgKind::ByValue => ParamKind::Value {
            size: Some(arg.size as usize),
        },
        ArgKind::Image => ParamKind::Image {
            access: match arg.access {
                Some(Access::WriteOnly) => ironwave_core::ImageAccess::Write,
                Some(Access::ReadWrite) => ironwave_core::ImageAccess::ReadWrite,
                _ => ironwave_core::ImageAccess::Read,
            },
        },
        ArgKind::Sampler => ParamKind::Sampler,
        _ => ParamKind::Opaque,
    });
    param.name = arg.name.clone();
    param.type_name = arg.type_name.clone().or(declared.map(opencl_spelling));
    param.offset = arg.offset as usize;
    let is_constant = arg.address_space == Some(AddressSpace::Constant);
    for (qualifier, present) in [
        (Qualifiers::CONST, arg.is_const),
        (Qualifiers::RESTRICT, arg.is_restrict),
        (Qualifiers::VOLATILE, arg.is_volatile),
        (Qualifiers::CONSTANT_SPACE, is_constant),
    ] {
        param.qualifiers.set(qualifier, present);
    }
    param
}

/// The C++ types of the parameters in a mangled name.
pub fn parameter_types(symbol: &str) -> Option<Vec<String>> {
    let signature = demangle_with_parameters(symbol)?;
    let list = signature.strip_prefix(&demangle(symbol)?)?;
    let list = list.strip_prefix('(')?.strip_suffix(')')?;
    let types = split_outside_brackets(list, ',').into_iter();
    Some(types.map(|name| name.trim().to_owned()).collect())
}

/// Splits a list of C++ types or names.
pub fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let mut depth = 0;
    let splits = |letter: char| {
        depth += i32::from("<([".contains(letter)) - i32::from(">)]".contains(letter));
        depth == 0 && letter == separator
    };
    text.split(splits).collect()
}

/// A C++ type as OpenCL C spells it, since core knows those names. Other types keep their own.
pub fn opencl_spelling(name: &str) -> String {
    if let Some(pointee) = name.strip_suffix('*') {
        let qualifiers = [" const", " volatile", " const"];
        let bare = qualifiers
            .iter()
            .fold(pointee, |name, word| name.trim_end_matches(word));
        return opencl_spelling(bare) + "*";
    }
    if let Some(arguments) = name.strip_prefix("HIP_vector_type<")
        && let Some((element, count)) = arguments.trim_end_matches(['>', 'u']).split_once(", ")
        && let count = count.trim_start_matches("(unsigned int)")
        // OpenCL C pads three elements to four, and HIP does not.
        && ["2", "4"].contains(&count)
    {
        return opencl_spelling(element) + count;
    }
    let spelling = match name {
        "signed char" => "char",
        "unsigned char" => "uchar",
        "unsigned short" => "ushort",
        "unsigned int" => "uint",
        "long long" => "long",
        "unsigned long" | "unsigned long long" => "ulong",
        "__half" | "_Float16" => "half",
        other => other,
    };
    spelling.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mangled_parameters_get_opencl_names() {
        let symbol = "_ZN2ns1kIfEEvPKT_P15HIP_vector_typeIjLj4EEyPPVi4PairIicES4_IfLj3EE";
        let types = parameter_types(symbol).unwrap();
        let names: Vec<_> = types.iter().map(|name| opencl_spelling(name)).collect();
        assert_eq!(
            names[..5],
            ["float*", "uint4*", "ulong", "int**", "Pair<int, char>"]
        );
        assert!(names[5].starts_with("HIP_vector_type<float"), "{names:?}");
    }

    #[test]
    fn each_symbol_gets_its_plainest_unique_name() {
        let symbols = [
            "f",
            "_Z1gPi",
            "_Z1hIiEvv",
            "_Z1hIfEvv",
            "_Z1oPi",
            "_Z1oPf",
            "_ZN1n1fEv",
        ];
        let names = shortest_names(symbols.into_iter());
        assert_eq!(
            names,
            [
                "f",
                "g",
                "h<int>",
                "h<float>",
                "o(int*)",
                "o(float*)",
                "n::f"
            ]
        );
        for (index, name) in names.iter().enumerate() {
            assert_eq!(find(symbols.into_iter().enumerate(), name), Ok(Some(index)));
        }
    }
}
