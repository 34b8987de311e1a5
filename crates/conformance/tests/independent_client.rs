//! Another implementation of tlog-tiles and signed-note reads what `publish` writes.

#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use attestory_repo::formats::{Input, ReadOptions};
use attestory_repo::storage::Memory;
use attestory_repo::{Author, ImportOptions, InitOptions, Location, PublishOptions, Repo};
use signed_note::{Note, StandardVerifier, VerifierList};
use tlog_tiles::{Checkpoint, Tile, TileHashReader, TileReader};

struct Client(Memory);

impl Client {
    /// A file of the first thousand tiles, or the full one in place of a partial one that is gone.
    fn fetch(&self, folder: &str, index: u64, width: u32) -> Vec<u8> {
        let (files, full) = (self.0.files(), format!("tile/{folder}/{index:03}"));
        files.get(&format!("{full}.p/{width}")).unwrap_or_else(|| &files[&full]).clone()
    }

    fn entry(&self, index: u64, size: u64) -> Vec<u8> {
        let bundle = self.fetch("entries", index / 256, (size - index / 256 * 256) as u32);
        let mut rest = &bundle[..];
        let mut next = || {
            let length = u16::from_be_bytes(rest.split_off(..2)?.try_into().ok()?);
            rest.split_off(..length.into())
        };
        std::iter::from_fn(&mut next).nth(index as usize % 256).unwrap().into()
    }
}

impl TileReader for Client {
    fn height(&self) -> u8 {
        8
    }

    fn read_tiles(&self, tiles: &[Tile]) -> Result<Vec<Vec<u8>>, tlog_tiles::Error> {
        let read = |tile: &Tile| {
            self.fetch(&tile.level().to_string(), tile.level_index(), tile.width())
                [..32 * tile.width() as usize]
                .to_vec()
        };
        Ok(tiles.iter().map(read).collect())
    }

    fn save_tiles(&self, _: &[Tile], _: &[Vec<u8>]) {}
}

#[test]
fn it_verifies_the_site_from_the_newest_checkpoint_and_from_older_ones() {
    let repo = Repo::init_in(Arc::new(Memory::default()), InitOptions::default()).unwrap();
    let (site, mut options, mut checkpoints) =
        (Memory::default(), PublishOptions::default(), Vec::new());
    options.site = Some(Location::Storage(Arc::new(site.clone())));
    for n in 1..=260 {
        let csv = format!("id,n\na,{n}\n");
        let input = Input::from_reader("t.csv", csv.as_bytes(), &ReadOptions::default()).unwrap();
        repo.import(&[input], &ImportOptions::default(), &Author::named("Tester")).unwrap();
        repo.publish(&options).unwrap();
        let note = Note::from_bytes(&site.files()["checkpoint"]).unwrap();
        let key = StandardVerifier::new(&repo.view().unwrap().key().to_string()).unwrap();
        assert_eq!(note.verify(&VerifierList::new(vec![Box::new(key)])).unwrap().0.len(), 1);
        checkpoints.push(Checkpoint::from_bytes(note.text()).unwrap());
    }

    let (client, newest) = (Client(site), checkpoints.last().unwrap());
    for size in [1, 5, 256, 258, 259, 260] {
        let (root, index) = (*checkpoints[size as usize - 1].hash(), size - 1);
        // A site keeps partial bundles for its last two checkpoints only.
        let entry = client.entry(index, if size == 258 { newest.size() } else { size });
        assert!(String::from_utf8_lossy(&entry).contains(&format!("\"semver\":\"v1.{index}.0\"")));
        let proof =
            tlog_tiles::prove_record(size, index, &TileHashReader::new(size, root, &client))
                .unwrap();
        tlog_tiles::check_record(&proof, size, root, index, tlog_tiles::record_hash(&entry))
            .unwrap();

        let proof = tlog_tiles::prove_tree(
            newest.size(),
            size,
            &TileHashReader::new(newest.size(), *newest.hash(), &client),
        )
        .unwrap();
        tlog_tiles::check_tree(&proof, newest.size(), *newest.hash(), size, root).unwrap();
    }
}
