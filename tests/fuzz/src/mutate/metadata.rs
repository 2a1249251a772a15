//! Changes one value of a MessagePack document.

use rmpv::Value;

use crate::Random;
use crate::random::Edges;

/// Values that steer the loader, and that no one file has all of.
const WORDS: &str = "by_value global_buffer dynamic_shared_pointer sampler image pipe queue \
    hidden_printf_buffer hidden_hostcall_buffer hidden_heap_v1 hidden_multigrid_sync_arg \
    hidden_default_queue hidden_dynamic_lds_size hidden_global_offset_z init fini float16* \
    char3 image3d_t write_only .kind .device_enqueue_symbol .uses_dynamic_stack \
    .reqd_workgroup_size .pointee_align";

fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Map(pairs) => pairs.iter_mut().map(|(_, value)| value).collect(),
        _ => Vec::new(),
    }
}

fn word(random: &mut Random) -> Value {
    random.pick(&Vec::from_iter(WORDS.split(' '))).into()
}

pub fn value(random: &mut Random, value: &mut Value) {
    let mut below = children(value);
    if !below.is_empty() && random.below(12) != 0 {
        // Lists hold nearly everything.
        let list = below.iter().position(|it| it.is_array());
        let index = list.filter(|_| random.below(2) == 0);
        let index = index.unwrap_or_else(|| random.below(below.len()));
        return self::value(random, below.swap_remove(index));
    }
    match value {
        _ if random.below(20) == 0 => *value = random.pick(&[Value::Nil, 1.into(), "".into()]),
        Value::Integer(old) => *value = (random.edge(old.as_u64().unwrap_or(0)) as u32).into(),
        Value::Boolean(flag) => *flag ^= true,
        Value::String(old) if random.below(2) == 0 => {
            let mut text = old.as_bytes().to_vec();
            super::text(random, &mut text, old.as_bytes());
            *value = String::from_utf8_lossy(&text).into();
        }
        Value::Array(items) if !items.is_empty() => {
            let item = items.remove(random.below(items.len()));
            items.extend(vec![item; random.below(3)]);
        }
        Value::Map(pairs) if !pairs.is_empty() => match random.below(3) {
            0 => drop(pairs.remove(random.below(pairs.len()))),
            1 => {
                let pair = (word(random), random.pick(pairs).1);
                pairs.insert(0, pair);
            }
            _ => pairs.insert(0, (".kind".into(), "init".into())),
        },
        _ => *value = word(random),
    }
}
