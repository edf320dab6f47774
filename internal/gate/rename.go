package gate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"konverge/internal/resource"
)

// sameRename is how long after a renamed-from appears the old name may leave and still be taken for part of that change.
const sameRename = 15 * time.Minute

// namedByRename holds a removal while a declared resource says that it is the object's new name.
func namedByRename(ctx context.Context, g Gate, p Proposal) (*Verdict, error) {
	r := p.Record
	heirs, err := g.heirsOf(ctx, r)
	if err != nil {
		return nil, err
	}
	for _, heir := range heirs {
		var verdict *Verdict
		switch {
		case !heir.Declared():
			continue
		case heir.CanTakeOver():
			verdict = hold(resource.DeletionHeld, resource.CodeRenamePending, "%s is renamed from it and has yet to take over", r.Mention(heir.Key))
		case len(p.Deletes) == 0:
			continue
		default:
			verdict = hold(resource.DeletionHeld, resource.CodeRenameUnresolved,
				"%s is renamed from it, but already has an object of its own; remove that annotation to have this one deleted", r.Mention(heir.Key))
		}
		return verdict.causedBy(r, heir.Key).recheck(recheckUnannounced), nil
	}
	return nil, nil
}

// meantByMistypedRename holds a deletion that came with a renamed-from which names nothing, and resembles this resource.
func meantByMistypedRename(ctx context.Context, g Gate, p Proposal) (*Verdict, error) {
	r := p.Record
	if !r.HasCustody() {
		return nil, nil
	}
	renames, err := g.Facts.Renames(ctx)
	if len(renames) == 0 {
		return nil, err
	}
	newNames, err := g.heirsOf(ctx, r)
	if err != nil {
		return nil, err
	}
	keys := slices.SortedFunc(maps.Keys(renames), resource.Key.Compare)
	keys = slices.DeleteFunc(keys, func(heir resource.Key) bool {
		meant := withOwnKind(heir, renames[heir])
		onlyKindIsWrong := meant == r.Key || slices.ContainsFunc(newNames, func(name *resource.Record) bool { return name.Key == meant })
		mayBeSlip := len(p.Deletes) > 0 && resembles(heir, renames[heir], r.Key)
		return !onlyKindIsWrong && !mayBeSlip
	})
	heirs, err := g.Facts.Records(ctx, keys)
	if err != nil {
		return nil, err
	}
	for _, heir := range heirs {
		if !mayMean(heir, r) {
			continue
		}
		latest, err := g.declaredName(ctx, heir, renames)
		if err != nil {
			return nil, err
		}
		if latest == nil {
			continue
		}
		named, err := g.Facts.Record(ctx, renames[heir.Key])
		if err != nil {
			return nil, err
		}
		if named.Generation == 0 {
			return hold(resource.DeletionHeld, resource.CodeRenameUnresolved,
				"%s is renamed from something that does not exist, and may mean this; correct that annotation, or remove it to have this deleted",
				r.Mention(latest.Key)).causedBy(r, latest.Key).recheck(recheckUnannounced), nil
		}
	}
	return nil, nil
}

// declaredName is a record if it is declared, or else a declared one whose unfinished renames lead to it, or nil.
func (g Gate) declaredName(ctx context.Context, r *resource.Record, renames map[resource.Key]resource.Key) (*resource.Record, error) {
	if r.Declared() {
		return r, nil
	}
	keys := slices.SortedFunc(maps.Keys(renames), resource.Key.Compare)
	keys = slices.DeleteFunc(keys, func(later resource.Key) bool { return !leadsTo(renames, later, r.Key) })
	return g.find(ctx, keys, func(later *resource.Record) bool { return later.Declared() && later.CanTakeOver() })
}

// meantBy is the resource that meantByMistypedRename holds for an heir's sake, or the zero key.
func (g Gate) meantBy(ctx context.Context, heir *resource.Record) (resource.Key, error) {
	from := heir.UnfinishedRename().From
	namesake, err := g.Facts.Record(ctx, withOwnKind(heir.Key, from))
	if err != nil {
		return resource.Key{}, err
	}
	leadsToObject := namesake.HasCustody() || namesake.UnfinishedRename() != nil
	if leadsToObject && namesake.Key != heir.Key && namesake.Key != from {
		return namesake.Key, nil
	}
	var keys []resource.Key
	err = g.Facts.Deletions(ctx, func(one resource.Deletions) bool {
		if one.Waiting && resembles(heir.Key, from, one.Key) {
			keys = append(keys, one.Key)
		}
		return true
	})
	if err != nil {
		return resource.Key{}, err
	}
	// One that has the very name is the likeliest.
	if i := slices.IndexFunc(keys, func(key resource.Key) bool { return strings.EqualFold(key.Name, from.Name) }); i > 0 {
		keys[0], keys[i] = keys[i], keys[0]
	}
	meant, err := g.find(ctx, keys, func(r *resource.Record) bool { return r.AwaitsDeletion() && mayMean(heir, r) })
	if meant == nil {
		return resource.Key{}, err
	}
	return meant.Key, nil
}

// withOwnKind is what a renamed-from means if its only slip is in the kind.
func withOwnKind(heir, from resource.Key) resource.Key {
	from.Kind = heir.Kind
	return from
}

// resembles reports whether one slip, in the namespace, the kind or the name, could make from of old.
func resembles(heir, from, old resource.Key) bool {
	sameKind := strings.EqualFold(from.Kind, old.Kind) || heir.Kind == old.Kind
	sameName := strings.EqualFold(from.Name, old.Name)
	sameNamespace := from.Namespace == old.Namespace
	switch {
	case heir == old || from == old:
		return false
	case sameKind:
		return sameName || sameNamespace
	}
	return sameName && sameNamespace
}

// mayMean reports whether an heir's rename and an undeclared record's removal may be one change.
func mayMean(heir, old *resource.Record) bool {
	rename := heir.UnfinishedRename()
	if rename == nil || !heir.MayKnowOf(old.Key) || old.CreatedAt.After(rename.Since) {
		return false
	}
	return old.Deletion.Since.Before(rename.Since.Add(sameRename))
}
