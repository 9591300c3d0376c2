//! What a component connects its core module to. The names in the core module say nothing of that.
//!
//! This follows each index as a runtime would, and refuses all that it does not know. It takes time in proportion to
//! the component even if that is invalid, and its answer holds only for a valid one.

use std::collections::HashMap;

use wasmparser::{
    CanonicalFunction, CanonicalOption, ComponentAlias, ComponentExternalKind, ComponentInstance, ComponentTypeRef,
    ExternalKind, Import, Instance, InstantiationArg, Parser, Payload, TypeRef,
};
use wasmtime::{bail, ensure, format_err};

use super::glue::{Fixup, Shim, at, plain_name, reexported, unusual};

/// Far more than the WIT has, of functions or of interfaces.
const MAX_CONNECTIONS: usize = 64;
/// Of the sections that do the wiring, which the Rust SDK keeps to a few KiB.
const MAX_WIRING_BYTES: usize = 256 << 10;
/// Modules, in the order in which `wit-component` writes them.
const MAIN: u32 = 0;
const SHIM: u32 = 1;
const FIXUP: u32 = 2;

pub struct Wiring<'w> {
    pub core: &'w [u8],
    /// The names of the component's interfaces.
    pub imports: Vec<&'w str>,
    pub exports: Vec<&'w str>,
    /// For each import of the core module, the name of the host's function that it reaches.
    pub host_functions: Vec<String>,
    /// One for each exported interface.
    pub entries: Vec<Entry<'w>>,
    /// The core export from which the host gets memory for its answers.
    pub realloc: Option<&'w str>,
}

/// A function of the WIT, and the core exports behind it.
pub struct Entry<'w> {
    pub name: &'w str,
    pub function: &'w str,
    pub post_return: Option<&'w str>,
}

enum CoreFunction<'w> {
    Export { module: u32, name: &'w str },
    Host(String),
}

enum Function<'w> {
    Imported(&'w str),
    Lifted { function: &'w str, post_return: Option<&'w str> },
}

enum Interface<'w> {
    Imported,
    Made(ComponentInstance<'w>),
    Exported,
}

/// The index spaces of a component.
#[derive(Default)]
struct Spaces<'w> {
    modules: Vec<&'w [u8]>,
    core_instances: Vec<Instance<'w>>,
    core_functions: Vec<CoreFunction<'w>>,
    components: Vec<&'w [u8]>,
    interfaces: Vec<Interface<'w>>,
    functions: Vec<Function<'w>>,
    type_count: u64,
    /// The names of the types that are taken from imported interfaces.
    imported_types: HashMap<u64, &'w str>,
    imports: Vec<&'w str>,
    exports: Vec<(&'w str, u32)>,
    realloc: Option<&'w str>,
}

impl<'w> Wiring<'w> {
    /// An error says why the component cannot run as its core module alone.
    pub fn of(component: &'w [u8]) -> wasmtime::Result<Self> {
        let spaces = Spaces::read(component)?;
        let made: Vec<(u32, &[InstantiationArg<'w>])> =
            spaces.core_instances.iter().filter_map(instantiation).collect();
        let host_functions = match (spaces.modules.len(), &made[..]) {
            (1, &[(MAIN, main)]) => spaces.host_functions(main, |_| Err(unusual()))?,
            (3, &[(SHIM, _), (MAIN, main), (FIXUP, given)]) => {
                let (shim, fixup) = (Shim::of(at(&spaces.modules, SHIM)?)?, Fixup::of(at(&spaces.modules, FIXUP)?)?);
                // No table but the shim's has an index.
                spaces.argument(given, &fixup.table, ExternalKind::Table)?;
                ensure!(fixup.entries.len() as u64 <= shim.table_size, "its shim's table is too small");
                spaces.host_functions(main, |name| spaces.function(given, at(&fixup.entries, shim.slot(name)?)?))?
            }
            _ => bail!("it has several modules, or none"),
        };
        ensure!(spaces.exports.len() <= MAX_CONNECTIONS, "it has many exports");
        Ok(Self {
            core: at(&spaces.modules, MAIN)?,
            host_functions,
            entries: spaces.exports.iter().map(|(name, index)| spaces.entry(name, *index)).collect::<Result<_, _>>()?,
            exports: spaces.exports.iter().map(|(name, _)| *name).collect(),
            realloc: spaces.realloc,
            imports: spaces.imports,
        })
    }
}

fn instantiation<'i, 'w>(instance: &'i Instance<'w>) -> Option<(u32, &'i [InstantiationArg<'w>])> {
    match instance {
        Instance::Instantiate { module_index, args } => Some((*module_index, args)),
        Instance::FromExports(_) => None,
    }
}

/// `validate` for `stile:policy/validate@1.0.0`.
fn short_name(interface: &str) -> wasmtime::Result<&str> {
    let name = interface.strip_prefix("stile:policy/").and_then(|rest| rest.strip_suffix("@1.0.0"));
    name.filter(|name| name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-'))
        .ok_or_else(|| format_err!("it has an import or an export that is not Stile's"))
}

impl<'w> Spaces<'w> {
    fn read(component: &'w [u8]) -> wasmtime::Result<Self> {
        let (mut spaces, mut depth, mut bytes) = (Self::default(), 0, 0);
        for payload in Parser::new(0).parse_all(component) {
            match payload? {
                Payload::Version { .. } => {
                    depth += 1;
                    ensure!(depth <= 2, "it has components within components");
                }
                Payload::End(_) => depth -= 1,
                Payload::CustomSection(_) => {}
                _ if depth > 1 => {}
                Payload::ModuleSection { unchecked_range, .. } if spaces.modules.is_empty() => {
                    spaces.modules.push(component.get(unchecked_range).ok_or_else(unusual)?);
                }
                section => {
                    bytes += section.as_section().map_or(0, |(_, range)| range.len());
                    ensure!(bytes <= MAX_WIRING_BYTES, "it has more than one module and its wiring");
                    spaces.add(section, component)?;
                }
            }
        }
        Ok(spaces)
    }

    fn add(&mut self, section: Payload<'w>, component: &'w [u8]) -> wasmtime::Result<()> {
        match section {
            Payload::ModuleSection { unchecked_range, .. } => {
                self.modules.push(component.get(unchecked_range).ok_or_else(unusual)?);
            }
            Payload::ComponentSection { unchecked_range, .. } => {
                self.components.push(component.get(unchecked_range).ok_or_else(unusual)?);
            }
            Payload::ComponentTypeSection(section) => self.type_count += u64::from(section.count()),
            Payload::InstanceSection(section) => {
                for instance in section {
                    self.core_instances.push(instance?);
                }
            }
            Payload::ComponentInstanceSection(section) => {
                for instance in section {
                    self.interfaces.push(Interface::Made(instance?));
                }
            }
            Payload::ComponentImportSection(section) => {
                for import in section {
                    let import = import?;
                    let name = plain_name(&import.name)?;
                    short_name(name)?;
                    ensure!(matches!(import.ty, ComponentTypeRef::Instance(_)), "an import is no interface");
                    self.imports.push(name);
                    self.interfaces.push(Interface::Imported);
                }
            }
            Payload::ComponentExportSection(section) => {
                for export in section {
                    let export = export?;
                    let is_whole_interface = export.kind == ComponentExternalKind::Instance && export.ty.is_none();
                    ensure!(is_whole_interface, "an export is no interface");
                    self.exports.push((plain_name(&export.name)?, export.index));
                    self.interfaces.push(Interface::Exported);
                }
            }
            Payload::ComponentAliasSection(section) => section.into_iter().try_for_each(|alias| self.alias(alias?))?,
            Payload::ComponentCanonicalSection(section) => {
                section.into_iter().try_for_each(|function| self.canonical(function?))?;
            }
            _ => return Err(unusual()),
        }
        Ok(())
    }

    fn alias(&mut self, alias: ComponentAlias<'w>) -> wasmtime::Result<()> {
        match alias {
            ComponentAlias::InstanceExport { kind, instance_index, name } => {
                match (at(&self.interfaces, instance_index)?, kind) {
                    (Interface::Imported, ComponentExternalKind::Func) => self.functions.push(Function::Imported(name)),
                    (Interface::Imported, ComponentExternalKind::Type) => {
                        self.imported_types.insert(self.type_count, name);
                        self.type_count += 1;
                    }
                    _ => return Err(unusual()),
                }
            }
            ComponentAlias::CoreInstanceExport { kind, instance_index, name } => {
                let (module, _) = instantiation(at(&self.core_instances, instance_index)?).ok_or_else(unusual)?;
                match (module, kind) {
                    (_, ExternalKind::Func) => self.core_functions.push(CoreFunction::Export { module, name }),
                    // Each has only one, so any index means that one.
                    (MAIN, ExternalKind::Memory) | (SHIM, ExternalKind::Table) => {}
                    _ => return Err(unusual()),
                }
            }
            ComponentAlias::Outer { .. } => return Err(unusual()),
        }
        Ok(())
    }

    fn canonical(&mut self, function: CanonicalFunction) -> wasmtime::Result<()> {
        match function {
            CanonicalFunction::Lift { core_func_index, options, .. } => {
                // No export of the WIT takes anything that needs an allocator.
                let (function, (_, post_return)) = (self.main_export(core_func_index)?, self.options(&options)?);
                self.functions.push(Function::Lifted { function, post_return });
            }
            CanonicalFunction::Lower { func_index, options } => {
                let &Function::Imported(name) = at(&self.functions, func_index)? else { return Err(unusual()) };
                if let (Some(realloc), _) = self.options(&options)? {
                    ensure!(*self.realloc.get_or_insert(realloc) == realloc, "it has several allocators");
                }
                ensure!(name.len() <= 256, "it imports a function that is not Stile's");
                self.core_functions.push(CoreFunction::Host(name.to_owned()));
            }
            CanonicalFunction::ResourceDrop { resource } => {
                let name = self.imported_types.get(&u64::from(resource)).filter(|name| name.len() <= 256);
                self.core_functions.push(CoreFunction::Host(format!("[resource-drop]{}", name.ok_or_else(unusual)?)));
            }
            _ => return Err(unusual()),
        }
        Ok(())
    }

    /// The allocator, and the function to call after a return.
    fn options(&self, options: &[CanonicalOption]) -> wasmtime::Result<(Option<&'w str>, Option<&'w str>)> {
        let (mut realloc, mut post_return) = (None, None);
        for option in options {
            match *option {
                CanonicalOption::UTF8 | CanonicalOption::Memory(_) => {}
                CanonicalOption::Realloc(index) => realloc = Some(self.main_export(index)?),
                CanonicalOption::PostReturn(index) => post_return = Some(self.main_export(index)?),
                _ => bail!("it has another string encoding or calling convention"),
            }
        }
        Ok((realloc, post_return))
    }

    fn main_export(&self, index: u32) -> wasmtime::Result<&'w str> {
        match at(&self.core_functions, index)? {
            CoreFunction::Export { module: MAIN, name } => Ok(name),
            _ => Err(unusual()),
        }
    }

    /// The index of what a module that is `given` these instances gets for `import`.
    fn argument(
        &self,
        given: &[InstantiationArg<'_>],
        import: &Import<'_>,
        kind: ExternalKind,
    ) -> wasmtime::Result<u32> {
        let instance = given.iter().find(|argument| argument.name == import.module).ok_or_else(unusual)?;
        let Instance::FromExports(exports) = at(&self.core_instances, instance.index)? else { return Err(unusual()) };
        Ok(exports.iter().find(|export| export.name == import.name && export.kind == kind).ok_or_else(unusual)?.index)
    }

    fn function(&self, given: &[InstantiationArg<'_>], import: &Import<'_>) -> wasmtime::Result<&CoreFunction<'w>> {
        at(&self.core_functions, self.argument(given, import, ExternalKind::Func)?)
    }

    fn host_functions<'s>(
        &'s self,
        given: &[InstantiationArg<'_>],
        through_shim: impl Fn(&str) -> wasmtime::Result<&'s CoreFunction<'w>>,
    ) -> wasmtime::Result<Vec<String>> {
        let mut names = Vec::new();
        for payload in Parser::new(0).parse_all(at(&self.modules, MAIN)?) {
            let section = match payload? {
                Payload::ImportSection(section) => section,
                Payload::StartSection { .. } => bail!("it has a start function"),
                _ => continue,
            };
            for import in section.into_imports() {
                let import = import?;
                ensure!(matches!(import.ty, TypeRef::Func(_)), "its module imports more than functions");
                ensure!(names.len() < MAX_CONNECTIONS, "its module has many imports");
                let reached = match self.function(given, &import)? {
                    CoreFunction::Export { module: SHIM, name } => through_shim(name)?,
                    direct => direct,
                };
                let CoreFunction::Host(name) = reached else { return Err(unusual()) };
                names.push(name.clone());
            }
        }
        Ok(names)
    }

    /// An exported interface has one function, of its own name.
    fn entry(&self, interface: &'w str, index: u32) -> wasmtime::Result<Entry<'w>> {
        let name = short_name(interface)?;
        let Interface::Made(ComponentInstance::Instantiate { component_index, args }) = at(&self.interfaces, index)?
        else {
            return Err(unusual());
        };
        // Any other could do something as it is instantiated.
        let made = self.interfaces.iter().filter(|interface| matches!(interface, Interface::Made(_))).count();
        let is_shared = self.exports.iter().filter(|(_, other)| *other == index).count() > 1;
        ensure!(made == self.exports.len() && !is_shared, "it makes an instance that it does not export");
        let import = reexported(at(&self.components, *component_index)?, name)?;
        let argument =
            args.iter().find(|argument| argument.name == import && argument.kind == ComponentExternalKind::Func);
        match *at(&self.functions, argument.ok_or_else(unusual)?.index)? {
            Function::Lifted { function, post_return } => Ok(Entry { name, function, post_return }),
            Function::Imported(_) => Err(unusual()),
        }
    }
}
