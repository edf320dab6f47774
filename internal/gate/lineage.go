package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"konverge/internal/resource"
)

// A rename may be followed by another before the first is carried out, or be corrected after it was.
// The names then form a chain, and the object is with one of them. Trace follows the chain from a
// new name to the object, and heirsOf follows it from the object to the new names.

// maxChain bounds the names that Trace follows, and so ends a loop of them.
const maxChain = 20

// Lineage is where a renamed-from leads.
type Lineage struct {
	// Holder is the record to take over from or to wait for, or nil if there is none.
	Holder *resource.Record
	// Protection is what the names on the way, and the namespaces that are left, add to the holder's own.
	resource.Protection
	// Meant is set if the annotation names nothing. It is a resource that is about to be deleted, and that it resembles.
	Meant resource.Key
}

// Trace follows a record's unfinished rename.
func (g Gate) Trace(ctx context.Context, heir *resource.Record) (Lineage, error) {
	var lineage Lineage
	rename := heir.UnfinishedRename()
	next, renamedOn := rename.From, false
	var earlier *resource.Rename
	for range maxChain {
		if next == heir.Key || !heir.MayKnowOf(next) {
			break
		}
		r, err := g.Facts.Record(ctx, next)
		if err != nil {
			return Lineage{}, err
		}
		if r.Generation == 0 {
			meant, err := g.meantBy(ctx, heir)
			return Lineage{Meant: meant}, err
		}
		// An earlier name cannot have meant what was declared after it. And what a finished rename
		// led to is not up for taking while it is declared: the annotation was only copied from it.
		declaredSince := earlier != nil && r.CreatedAt.After(earlier.Since)
		if declaredSince || renamedOn && r.Declared() {
			break
		}
		if err := g.addProtection(ctx, &lineage, heir, r); err != nil {
			return Lineage{}, err
		}
		earlier = r.UnfinishedRename()
		passesOn := earlier != nil && r.CanTakeOver()
		switch {
		case r.HasCustody(), passesOn && r.Declared():
			lineage.Holder = r
			return lineage, nil
		case r.RenamedTo != resource.Key{}:
			next, renamedOn, earlier = r.RenamedTo, true, nil
		case passesOn:
			next = earlier.From
		default:
			return Lineage{}, nil
		}
	}
	return Lineage{}, nil
}

// addProtection keeps a chain of renames, or a move out of a namespace, from being a way round a guard or a pause.
func (g Gate) addProtection(ctx context.Context, lineage *Lineage, heir, r *resource.Record) error {
	if r.RenamedTo != (resource.Key{}) {
		return nil // Its protection went with the object.
	}
	lineage.Guard = lineage.Guard.With(r.Guard)
	lineage.PausedBy = cmp.Or(lineage.PausedBy, r.PausedBy)
	if r.Rename != nil {
		lineage.Guard = lineage.Guard.With(r.Rename.Dropped.Guard)
	}
	if r.Key.Namespace == heir.Key.Namespace {
		return nil
	}
	namespace, err := g.namespaceOf(ctx, r.Key)
	if err != nil {
		return err
	}
	lineage.Guard = lineage.Guard.With(namespace.Guard)
	return nil
}

// heirsOf are the records, declared or not, whose unfinished renames lead to r.
func (g Gate) heirsOf(ctx context.Context, r *resource.Record) ([]*resource.Record, error) {
	if !r.HasCustody() {
		return nil, nil
	}
	namedBy, err := g.renamesByTarget(ctx, r.TypeName)
	if err != nil {
		return nil, err
	}
	var heirs []*resource.Record
	seen := map[resource.Key]bool{r.Key: true}
	for names := append([]resource.Key{r.Key}, r.FormerKeys...); len(names) > 0; names = names[1:] {
		for _, key := range namedBy[names[0]] {
			if seen[key] {
				continue
			}
			seen[key] = true
			heir, err := g.Facts.Record(ctx, key)
			if err != nil {
				return nil, err
			}
			if !renameMeans(heir, names[0], r) {
				continue
			}
			heirs = append(heirs, heir)
			if heir.CanTakeOver() {
				names = append(names, key)
			}
		}
	}
	return heirs, nil
}

// renameMeans reports whether an heir's rename, from a name that leads to r, is about r.
func renameMeans(heir *resource.Record, name resource.Key, r *resource.Record) bool {
	rename := heir.UnfinishedRename()
	if rename == nil || rename.From != name || !heir.MayKnowOf(r.Key) {
		return false
	}
	// An annotation that was left in place says nothing of a later resource of the same name.
	willTakeOver := heir.Declared() && heir.CanTakeOver()
	return willTakeOver || !r.CreatedAt.After(rename.Since)
}

// renamesByTarget maps each key that a renamed-from names to the records that name it.
func (g Gate) renamesByTarget(ctx context.Context, typeName string) (map[resource.Key][]resource.Key, error) {
	renames, err := g.Facts.Renames(ctx)
	if err != nil {
		return nil, err
	}
	namedBy := map[resource.Key][]resource.Key{}
	for _, heir := range slices.SortedFunc(maps.Keys(renames), resource.Key.Compare) {
		namedBy[renames[heir]] = append(namedBy[renames[heir]], heir)
	}
	// Format 1 lists no renames. One that it left unfinished is found among the pending records.
	_, err = g.findPending(ctx, typeName, func(other *resource.Record) bool {
		if rename := other.UnfinishedRename(); rename != nil && other.Rename == nil {
			namedBy[rename.From] = append(namedBy[rename.From], other.Key)
		}
		return false
	})
	return namedBy, err
}

// LastWords are what the new names of an undeclared record said about deletion, if they were dropped before they took over.
func (g Gate) LastWords(ctx context.Context, r *resource.Record) ([]resource.Dropped, error) {
	heirs, err := g.heirsOf(ctx, r)
	var words []resource.Dropped
	for _, heir := range heirs {
		if heir.Declared() || !heir.CanTakeOver() {
			continue
		}
		words = append(words, heir.UnfinishedRename().Dropped)
	}
	return words, err
}
