package intake

import (
	"context"
	"errors"
	"slices"

	"konverge/internal/resource"
	"konverge/internal/store"
)

// chunkSize is how many records are read, changed and written together. A
// conflict with a step redoes only its chunk.
const chunkSize = 50

// edit changes records, as long as no later ingest of the file has begun. A change must be safe to repeat.
func (in *ingest) edit(ctx context.Context, keys []resource.Key, change func(*resource.Record)) ([]*store.Entry, error) {
	return in.editInChunks(ctx, keys, chunkSize, change)
}

func (in *ingest) editInChunks(ctx context.Context, keys []resource.Key, size int, change func(*resource.Record)) ([]*store.Entry, error) {
	var all []*store.Entry
	for chunk := range slices.Chunk(keys, size) {
		entries, err := in.editChunk(ctx, chunk, change)
		if errors.Is(err, store.ErrConflict) && len(chunk) > 1 {
			// Steps are busy with these records, and one at a time is likelier to get through.
			entries, err = in.editInChunks(ctx, chunk, 1, change)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

func (in *ingest) editChunk(ctx context.Context, keys []resource.Key, change func(*resource.Record)) (entries []*store.Entry, err error) {
	err = untilNoConflict(func() error {
		if entries, err = in.Store.GetMany(ctx, keys); err != nil {
			return err
		}
		readable := slices.DeleteFunc(slices.Clone(entries), func(entry *store.Entry) bool { return entry.Unreadable != nil })
		for _, entry := range readable {
			change(&entry.Record)
		}
		err := in.Store.SaveFenced(ctx, in.file, readable)
		if errors.Is(err, store.ErrConflict) {
			if err := in.Store.Holds(ctx, in.file); err != nil {
				return err
			}
		}
		return err
	})
	return entries, err
}
