//! Keeps a stream that can be read only once, so that an import can read it again.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{ArrowError, Schema};

use super::{Batches, Stream};
use crate::input::text::SharedFile;
use crate::{Error, Fault, Place, ReadOptions, Result};

/// Batches stay in memory until they have so many bytes, and the later ones go to a temporary file.
/// A frame's first batch is in memory already, however large it is.
const MEMORY_BYTES: usize = 64 << 20;

fn scratch_error(error: ArrowError) -> Error {
    Error::io("a temporary file")(std::io::Error::other(error))
}

impl Batches {
    pub(in crate::input) fn keep(
        name: &Arc<str>,
        schema: &Schema,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (mut held, mut spilled, mut rows, mut size) = (Vec::new(), None, 0, 0);
        for batch in batches {
            let batch = batch?;
            if !batch
                .columns()
                .iter()
                .map(|it| it.data_type())
                .eq(schema.fields().iter().map(|it| it.data_type()))
            {
                let fault = Fault::new("format", "a batch has other columns than the stream");
                return Err(fault.at(Place::new(name, 0)).into());
            }
            if size > MEMORY_BYTES && !options.batches_are_held && spilled.is_none() {
                let file = options.scratch_file().map_err(Error::io("a temporary file"))?;
                spilled =
                    Some(StreamWriter::try_new_buffered(file, schema).map_err(scratch_error)?);
            }
            (rows, size) = (rows + batch.num_rows() as u64, size + batch.get_array_memory_size());
            match &mut spilled {
                Some(writer) => writer.write(&batch).map_err(scratch_error)?,
                None => held.push(batch),
            }
        }
        let finish = |writer: StreamWriter<std::io::BufWriter<_>>| {
            Ok(SharedFile::from(writer.into_inner()?.into_inner().map_err(std::io::Error::from)?))
        };
        let file = spilled.map(finish).transpose().map_err(scratch_error)?;
        let read = move || -> Result<Stream> {
            let rest = file.as_ref().map(|it| StreamReader::try_new_buffered(it.cursor(), None));
            let rest = rest.transpose().map_err(scratch_error)?.into_iter().flatten();
            Ok(Box::new(
                held.clone().into_iter().map(Ok).chain(rest.map(|it| it.map_err(scratch_error))),
            ))
        };
        let (name, fields, metadata) =
            (name.clone(), schema.fields().to_vec(), schema.metadata().clone());
        Ok(Self {
            name,
            fields,
            metadata,
            rows,
            size: size as u64,
            is_parquet: false,
            read: Arc::new(read),
        })
    }
}
