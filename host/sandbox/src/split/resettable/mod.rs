//! Gives a component of several core modules two more exports, with which the host saves and restores its state.
//!
//! All that is added comes last in its index space. The component is validated first, so it cannot name any of that.

mod controls;
mod core_state;

use wasm_encoder::{
    Alias, CanonicalFunctionSection, CanonicalOption, ComponentAliasSection, ComponentExportKind,
    ComponentExportSection, ComponentSection, ComponentSectionId, ComponentTypeSection, ComponentValType, ExportKind,
    InstanceSection, ModuleArg, ModuleSection, PrimitiveValType, RawSection,
};
use wasmparser::types::TypesRef;
use wasmparser::{CanonicalFunction, Instance, Parser, Payload, Validator, WasmFeatures};
use wasmtime::{bail, ensure, format_err};

use self::core_state::CoreState;

/// `func() -> list<u8>`. It notes the globals, and lends the whole memory.
pub const SAVE: &str = "stile-save";
/// `func() -> bool`. It puts the globals back, and is false if a table or a segment may have changed.
pub const RESTORE: &str = "stile-restore";

/// With no more than these, memories, globals, tables and segments are all the state that a core instance has.
const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::COMPONENT_MODEL);
/// Python's runtime has about 900. Each is restored after every evaluation.
const MAX_GLOBALS: usize = 20_000;

/// An error says why the component cannot be reset.
pub fn make_resettable(component: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let types = Validator::new_with_features(FEATURES).validate_all(component)?;
    let (mut out, mut depth) = (wasm_encoder::Component::HEADER.to_vec(), 0);
    // For each core instance, the index of its module, unless it only renames exports.
    let (mut modules, mut instances) = (Vec::new(), Vec::new());
    for payload in Parser::new(0).parse_all(component) {
        let payload = payload?;
        match &payload {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ModuleSection { .. }
            | Payload::InstanceSection(_)
            | Payload::ComponentSection { .. }
            | Payload::ComponentCanonicalSection(_)
                if depth > 1 =>
            {
                bail!("it is composed of several components")
            }
            Payload::InstanceSection(section) => {
                for instance in section.clone() {
                    instances.push(match instance? {
                        Instance::Instantiate { module_index, .. } => Some(module_index as usize),
                        Instance::FromExports(_) => None,
                    });
                }
            }
            Payload::ComponentCanonicalSection(section) => {
                for function in section.clone() {
                    use CanonicalFunction::{Lift, Lower, ResourceDrop};
                    // The others keep state in the runtime, where it cannot be reset.
                    ensure!(matches!(function?, Lift { .. } | Lower { .. } | ResourceDrop { .. }), "it has resources");
                }
            }
            _ => {}
        }
        let Some((id, range)) = payload.as_section().filter(|_| depth == 1) else { continue };
        let data = component.get(range).ok_or_else(|| format_err!("it is cut short"))?;
        if id == ComponentSectionId::CoreModule as u8 {
            let (module, state) = core_state::expose(data)?;
            RawSection { id, data: &module }.append_to_component(&mut out);
            modules.push(state);
        } else {
            RawSection { id, data }.append_to_component(&mut out);
        }
    }
    ensure!(modules.len() == types.as_ref().module_count() as usize, "it imports or exports a module");
    let stateful: Vec<(u32, &CoreState)> =
        (0..).zip(instances).filter_map(|(index, module)| Some((index, &modules[module?]))).collect();
    append_controls(&mut out, types.as_ref(), &stateful).map(|()| out)
}

/// `types` are those of the component so far, and `instances` its core instances by their index.
fn append_controls(out: &mut Vec<u8>, types: TypesRef<'_>, instances: &[(u32, &CoreState)]) -> wasmtime::Result<()> {
    ensure!(
        instances.iter().map(|(_, state)| state.globals.len()).sum::<usize>() <= MAX_GLOBALS,
        "it has many globals"
    );
    let owners: Vec<u32> = instances.iter().filter(|(_, state)| state.has_memory).map(|(index, _)| *index).collect();
    let [owner] = owners[..] else { bail!("it has no memory, or several") };
    ModuleSection(&controls::module(owner, instances)).append_to_component(out);

    let arguments = instances.iter().map(|(index, _)| (index.to_string(), ModuleArg::Instance(*index)));
    InstanceSection::new().instantiate(types.module_count(), arguments).append_to_component(out);

    let mut aliases = ComponentAliasSection::new();
    aliases.alias(Alias::CoreInstanceExport { instance: owner, kind: ExportKind::Memory, name: core_state::MEMORY });
    for name in controls::FUNCTIONS {
        aliases.alias(Alias::CoreInstanceExport {
            instance: types.core_instance_count(),
            kind: ExportKind::Func,
            name,
        });
    }
    aliases.append_to_component(out);

    let (mut signatures, bytes) = (ComponentTypeSection::new(), types.component_type_count());
    signatures.defined_type().list(PrimitiveValType::U8);
    for result in [ComponentValType::Type(bytes), PrimitiveValType::Bool.into()] {
        signatures.function().params::<_, ComponentValType>([]).result(Some(result));
    }
    signatures.append_to_component(out);

    let [save, after_save, restore] = [0, 1, 2].map(|offset| types.function_count() + offset);
    let options = [CanonicalOption::Memory(types.memory_count()), CanonicalOption::PostReturn(after_save)];
    CanonicalFunctionSection::new()
        .lift(save, bytes + 1, options)
        .lift(restore, bytes + 2, [])
        .append_to_component(out);

    let mut exports = ComponentExportSection::new();
    for (index, name) in (types.component_function_count()..).zip([SAVE, RESTORE]) {
        exports.export(name, ComponentExportKind::Func, index, None);
    }
    exports.append_to_component(out);
    Ok(())
}
