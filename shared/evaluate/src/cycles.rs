//! Resources that wait for each other.

use hotdrop_template::Position;
use indexmap::IndexMap;

use crate::{Error, Problem};

/// For each resource, those that it needs first and where it says so.
pub(crate) type Graph = IndexMap<String, Vec<(String, Position)>>;

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    NotYet,
    OnPath,
    Done,
}

/// Keeps its own stack, since a chain may be as long as the template.
pub(crate) fn check(graph: &Graph) -> Result<(), Error> {
    let mut visits = vec![Visit::NotYet; graph.len()];
    for (start, (id, edges)) in graph.iter().enumerate() {
        if visits[start] == Visit::Done {
            continue;
        }
        visits[start] = Visit::OnPath;
        let mut path = vec![(start, id, edges.iter())];
        while let Some((current, _, edges)) = path.last_mut() {
            let Some((target, at)) = edges.next() else {
                visits[*current] = Visit::Done;
                path.pop();
                continue;
            };
            let Some((next, id, edges)) = graph.get_full(target) else { continue };
            match visits[next] {
                Visit::Done => {}
                Visit::NotYet => {
                    visits[next] = Visit::OnPath;
                    path.push((next, id, edges.iter()));
                }
                Visit::OnPath => {
                    let circle = path.iter().map(|(_, id, _)| *id).skip_while(|step| *step != id);
                    return Err(Problem::Cycle(circle.chain([id]).cloned().collect()).at(*at));
                }
            }
        }
    }
    Ok(())
}
