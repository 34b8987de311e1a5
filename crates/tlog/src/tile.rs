//! Which tiles a tree has, and their paths.

use crate::text::decimal;

pub(crate) const WIDTH: u16 = 256;
/// A tree of fewer than 2⁶⁴ entries has no tile at a higher level.
pub(crate) const LEVELS: u8 = 8;

/// A tile: up to 256 hashes of one level.
///
/// Hash `i` of tile `n` at level `l` is the root of the `256^l` leaves from `(256n + i) × 256^l`.
/// Tile 1234067 of level 0 is at `tile/0/x001/x234/067`, and at `…/067.p/5` while it has five.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// Level 0 holds leaf hashes.
    pub level: u8,
    /// The tile's position in its level.
    pub index: u64,
    /// How many hashes it holds, from 1 to 256.
    pub width: u16,
}

impl Tile {
    pub(crate) fn full(level: u8, index: u64) -> Self {
        Self { level, index, width: WIDTH }
    }

    /// Whether it holds 256 hashes.
    pub fn is_full(&self) -> bool {
        self.width == WIDTH
    }

    /// Where its hashes are.
    pub fn path(&self) -> String {
        self.path_in(self.level)
    }

    /// Where the entries of this level-0 tile are.
    pub fn bundle_path(&self) -> String {
        self.path_in("entries")
    }

    /// Where the key sidecar of this full level-0 tile is.
    pub fn sidecar_path(&self) -> String {
        self.path_in("index")
    }

    /// Its files, apart from any sidecar.
    pub(crate) fn paths(&self) -> impl Iterator<Item = String> + use<> {
        [self.path()].into_iter().chain((self.level == 0).then(|| self.bundle_path()))
    }

    fn path_in(&self, folder: impl std::fmt::Display) -> String {
        let mut number = format!("{:03}", self.index % 1000);
        let mut rest = self.index / 1000;
        while rest > 0 {
            number = format!("x{:03}/{number}", rest % 1000);
            rest /= 1000;
        }
        let partial = if self.is_full() { String::new() } else { format!(".p/{}", self.width) };
        format!("tile/{folder}/{number}{partial}")
    }

    /// The tile whose hashes, entries or sidecar are at `path`.
    pub fn parse(path: &str) -> Option<Self> {
        let (folder, rest) = path.strip_prefix("tile/")?.split_once('/')?;
        let (number, width) = rest.split_once(".p/").unwrap_or((rest, "256"));
        let tile = Self {
            level: decimal(folder).unwrap_or(0).try_into().ok().filter(|&level| level < 64)?,
            index: number.replace(['x', '/'], "").parse().ok()?,
            width: width.parse().ok().filter(|width| (1..=WIDTH).contains(width))?,
        };
        let sidecar = (tile.level == 0 && tile.is_full()).then(|| tile.sidecar_path());
        tile.paths().chain(sidecar).any(|known| known == path).then_some(tile)
    }
}

/// The tiles of a tree of one size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    size: u64,
}

impl Layout {
    /// The layout of a tree of `size` entries.
    pub fn new(size: u64) -> Self {
        Self { size }
    }

    /// How many levels have tiles.
    pub fn levels(&self) -> u8 {
        (0..LEVELS).filter(|&level| self.hashes_at(level) > 0).count() as u8
    }

    /// How many hashes a level has.
    pub fn hashes_at(&self, level: u8) -> u64 {
        self.size.checked_shr(8 * u32::from(level)).unwrap_or(0)
    }

    /// How many full tiles a level has.
    pub fn full_tiles_at(&self, level: u8) -> u64 {
        self.hashes_at(level) / u64::from(WIDTH)
    }

    /// A level's partial tile, if it has one.
    pub fn partial_at(&self, level: u8) -> Option<Tile> {
        self.tile(level, self.full_tiles_at(level))
    }

    /// The partial tiles, which make the tree's right edge, from level 0 up.
    pub fn partial_tiles(self) -> impl DoubleEndedIterator<Item = Tile> {
        (0..LEVELS).filter_map(move |level| self.partial_at(level))
    }

    /// The tile at this place, as wide as the tree makes it.
    pub fn tile(&self, level: u8, index: u64) -> Option<Tile> {
        let left = self.hashes_at(level).checked_sub(index.checked_mul(WIDTH.into())?)?;
        (left > 0).then(|| Tile { level, index, width: left.min(WIDTH.into()) as u16 })
    }

    /// Every tile, level by level. Each of level 0 also has a bundle.
    pub fn tiles(self) -> impl Iterator<Item = Tile> {
        (0..LEVELS).flat_map(move |level| (0..).map_while(move |index| self.tile(level, index)))
    }
}
