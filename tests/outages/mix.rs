//! Draws a layout and its shapes from a seed.

use crate::layout::Layout;
use crate::objects::Shape;
use crate::shapes;

const SHAPES_IN_A_MIX: usize = 16;
const ZONES: [&str; 3] = ["a", "b", "c"];

/// The seed's remainder by 3 is the number of victims. A multiple of 3 has two, under the brake.
pub fn draw(seed: u64) -> (Layout, Vec<Shape>) {
    let mut random = SeededRandom(seed);
    let layout = match seed % 3 {
        0 => Layout::new(&["a", "a"], &["b", "a", ZONES[1 + random.below(2)]]).braked(),
        victims => {
            let victims: Vec<_> = (0..victims).map(|_| ZONES[random.below(2)]).collect();
            let survivors: Vec<_> = (0..2 + random.below(3)).map(|_| ZONES[random.below(3)]).collect();
            Layout::new(&victims, &survivors)
        }
    };
    let catalogues: Vec<_> = layout.victims.iter().map(|home| shapes::catalogue(&layout, home)).collect();
    let mut left: Vec<_> = (0..catalogues[0].len()).collect();
    let pick = |_| {
        let index = left.swap_remove(random.below(left.len()));
        catalogues[random.below(catalogues.len())][index].clone()
    };
    let mut shapes: Vec<_> = (0..SHAPES_IN_A_MIX).map(pick).collect();
    let mut groups = shapes::dependencies(&layout.victims[random.below(layout.victims.len())]).to_vec();
    groups.remove(random.below(groups.len()));
    shapes.extend(groups.concat());
    (layout, shapes)
}

/// This linear congruential generator is written out, so that a seed gives the same mix with any version of any crate.
struct SeededRandom(u64);

impl SeededRandom {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}
