package act

import (
	"context"
	"errors"
	"slices"

	"konverge/internal/resource"
	"konverge/internal/store"
)

// ErrNotRoutine ends a drift check that has found work. The step starts again, without shared reads.
var ErrNotRoutine = errors.New("the check found something to do")

// Saver writes the record in hand, on condition that nobody else has since it was read.
type Saver struct {
	store *store.Store
	entry *store.Entry
	// routine is set for a drift check of a Ready record, which may save only a record that is still Ready.
	routine    bool
	savedLinks []resource.Key
	err        error
}

// NewSaver takes an entry as it was read.
func NewSaver(records *store.Store, entry *store.Entry, routine bool) *Saver {
	return &Saver{store: records, entry: entry, routine: routine, savedLinks: slices.Clone(entry.Links)}
}

// Err is a failed save, after which the record in hand is of no use.
func (s *Saver) Err() error { return s.err }

func (s *Saver) fail(err error) error {
	s.err = err
	return err
}

// Save writes the record if it has changed, and any others in the same transaction.
func (s *Saver) Save(ctx context.Context, others ...*store.Entry) error {
	r := &s.entry.Record
	if s.err != nil {
		return s.err
	}
	if s.routine && (!r.Ready() || r.Operation != nil) {
		return s.fail(ErrNotRoutine)
	}
	r.Link(r.LinksInAWS()...)
	wanted := r.Links
	for {
		var complete bool
		r.Links, complete = towards(s.savedLinks, wanted)
		if err := s.store.Save(ctx, append([]*store.Entry{s.entry}, others...)...); err != nil {
			return s.fail(err)
		}
		s.savedLinks = slices.Clone(r.Links)
		if complete {
			return nil
		}
	}
}

// towards is as near to the wanted links as one transaction can go from the saved ones.
// It adds before it drops, so that nothing is ever held by too few.
func towards(saved, wanted []resource.Key) (next []resource.Key, complete bool) {
	// Half, since claims and other companions change in the same transaction.
	const maxChanges = store.MaxLinkChanges / 2
	added, dropped := without(wanted, saved), without(saved, wanted)
	switch {
	case len(added)+len(dropped) <= maxChanges:
		return wanted, true
	case len(added) > 0:
		return slices.Concat(saved, added[:min(len(added), maxChanges)]), false
	}
	return without(saved, dropped[:maxChanges]), false
}

func without(keys, unwanted []resource.Key) []resource.Key {
	return slices.DeleteFunc(slices.Clone(keys), func(key resource.Key) bool { return slices.Contains(unwanted, key) })
}
