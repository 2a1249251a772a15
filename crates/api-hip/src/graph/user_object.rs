//! User objects: a destructor that runs once the program and all graphs have let go.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use ironwave_core::backend::observer::Call;

use crate::error::{invalid, require};
use crate::state::{State, lock};
use crate::{Graph, Hip, Result, UserObject};

/// Calls the program when it is dropped, so drop it with no lock held.
pub(super) struct Destructor(Mutex<Option<Box<dyn FnOnce() + Send>>>);

impl Drop for Destructor {
    fn drop(&mut self) {
        if let Some(destroy) = lock(&self.0).take() {
            destroy();
        }
    }
}

/// The references of one owner, and how many it has to each object.
#[derive(Clone, Default)]
struct References(BTreeMap<UserObject, (Arc<Destructor>, u64)>);

impl References {
    fn find(&self, object: UserObject) -> Option<Arc<Destructor>> {
        self.0.get(&object).map(|(it, _)| it.clone())
    }

    fn add(&mut self, object: UserObject, destructor: Arc<Destructor>, count: u32) {
        self.0.entry(object).or_insert((destructor, 0)).1 += u64::from(count);
    }

    /// Gives up `count` references, or all if there are fewer. Returns the last one.
    fn release(&mut self, object: UserObject, count: u32) -> Option<Arc<Destructor>> {
        let (_, held) = self.0.get_mut(&object)?;
        *held = held.saturating_sub(count.into());
        (*held == 0).then(|| self.0.remove(&object))?.map(|it| it.0)
    }

    fn holds(&self, object: UserObject, count: u32) -> bool {
        (self.0.get(&object)).is_some_and(|(_, held)| *held >= count.into())
    }
}

#[derive(Default)]
pub(crate) struct UserObjects {
    of_program: References,
    of_graphs: BTreeMap<Graph, References>,
}

impl UserObjects {
    fn find(&self, object: UserObject) -> Result<Arc<Destructor>> {
        let mut owners = std::iter::once(&self.of_program).chain(self.of_graphs.values());
        let found = owners.find_map(|owner| owner.find(object));
        found.ok_or_else(|| invalid("the user object is null or destroyed"))
    }

    /// Gives a clone the references of its original.
    pub(super) fn share(&mut self, original: Graph, clone: Graph) {
        if let Some(references) = self.of_graphs.get(&original).cloned() {
            self.of_graphs.insert(clone, references);
        }
    }

    /// One reference to each object of a graph, for its executable.
    pub(super) fn of(&self, graph: Graph) -> impl Iterator<Item = Arc<Destructor>> {
        let references = self.of_graphs.get(&graph).into_iter();
        references.flat_map(|it| it.0.values().map(|(object, _)| object.clone()))
    }
}

impl State {
    pub(super) fn release_objects_of(&mut self, graph: Graph) {
        if let Some(references) = self.user_objects.of_graphs.remove(&graph) {
            self.discarded.push(Box::new(references));
        }
    }

    fn release_user_object(&mut self, object: UserObject, count: u32) {
        if let Some(last) = self.user_objects.of_program.release(object, count) {
            self.untrack("user object", object.0);
            self.discarded.push(Box::new(last));
        }
    }
}

fn check_count(count: u32) -> Result {
    let is_valid = count > 0 && i32::try_from(count).is_ok();
    require(is_valid, "the count is zero, or more than an `int` holds")
}

impl Hip {
    /// `hipUserObjectCreate`: the program has `count` references. `destroy` is called when those
    /// of the program, of graphs, of executables and of unfinished launches are all gone.
    ///
    /// # Errors
    /// `InvalidValue` if `count` is 0 or above `i32::MAX`.
    pub fn user_object_create(
        &self,
        destroy: impl FnOnce() + Send + 'static,
        count: u32,
    ) -> Result<UserObject> {
        let _call = Call::enter("hipUserObjectCreate");
        check_count(count)?;
        let destructor = Arc::new(Destructor(Mutex::new(Some(Box::new(destroy)))));
        let mut state = self.state();
        let object: UserObject = state.mint.next();
        state.user_objects.of_program.add(object, destructor, count);
        state.track("user object", object.0, 0);
        Ok(object)
    }

    /// `hipUserObjectRetain`
    ///
    /// # Errors
    /// `InvalidValue` if the object is stale, or `count` is 0 or above `i32::MAX`.
    pub fn user_object_retain(&self, object: UserObject, count: u32) -> Result {
        check_count(count)?;
        let objects = &mut self.state().user_objects;
        let destructor = objects.find(object)?;
        objects.of_program.add(object, destructor, count);
        Ok(())
    }

    /// `hipUserObjectRelease`. As in AMD's runtime, a count above the program's is ignored.
    ///
    /// # Errors
    /// `InvalidValue` if the object is null, or `count` is 0 or above `i32::MAX`.
    pub fn user_object_release(&self, object: UserObject, count: u32) -> Result {
        check_count(count).and(require(
            object != UserObject::NULL,
            "the user object is null",
        ))?;
        let mut state = self.state();
        if state.user_objects.of_program.holds(object, count) {
            state.release_user_object(object, count);
        }
        Ok(())
    }

    /// `hipGraphRetainUserObject`. With `moves` the references are the program's until now.
    ///
    /// # Errors
    /// `InvalidValue` if the graph or the object is stale, or `count` is 0 or above `i32::MAX`.
    pub fn graph_retain_user_object(
        &self,
        graph: Graph,
        object: UserObject,
        count: u32,
        moves: bool,
    ) -> Result {
        check_count(count)?;
        let mut state = self.state();
        state.graphs.get(graph)?;
        let destructor = state.user_objects.find(object)?;
        let references = state.user_objects.of_graphs.entry(graph).or_default();
        references.add(object, destructor, count);
        if moves {
            state.release_user_object(object, count);
        }
        Ok(())
    }

    /// `hipGraphReleaseUserObject`. As in AMD's runtime, a count above the graph's is ignored.
    ///
    /// # Errors
    /// `InvalidValue` for a stale graph, a null object, or a `count` of 0 or above `i32::MAX`.
    pub fn graph_release_user_object(
        &self,
        graph: Graph,
        object: UserObject,
        count: u32,
    ) -> Result {
        check_count(count).and(require(
            object != UserObject::NULL,
            "the user object is null",
        ))?;
        let mut state = self.state();
        state.graphs.get(graph)?;
        let references = state.user_objects.of_graphs.get_mut(&graph);
        let last = references
            .filter(|it| it.holds(object, count))
            .and_then(|it| it.release(object, count));
        state.discarded.push(Box::new(last));
        Ok(())
    }
}
