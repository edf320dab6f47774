package diff

import (
	"slices"

	"konverge/internal/resource"
	"konverge/internal/schema"
)

// Evidence is what, besides the values themselves, says that a difference is AWS's doing.
type Evidence int

// The kinds of evidence, weakest first.
const (
	// NoWrite is that of an adoption. Only general rules and the type's facts count.
	NoWrite Evidence = iota
	// AfterUpdate is a read that followed our own update. Somebody else may have been at work too.
	AfterUpdate
	// Conclusive is a read that followed our own create, or that was the same after a second write.
	Conclusive
)

// leastKinship is the weakest that each kind of evidence makes a form.
var leastKinship = map[Evidence]kinship{NoWrite: equalInMeaning, AfterUpdate: related, Conclusive: unrelated}

// Learn gives the input's baseline, with the forms added that explain its changes. A field that
// has any real difference adds none.
func Learn(t *schema.Type, in Input, evidence Evidence) []resource.Form {
	c := newComparer(t, in)
	c.object(rootOf(t, in))
	baseline := slices.Clone(in.Baseline)
	for _, change := range c.changes {
		if change.field == nil {
			continue
		}
		l := &learner{comparer: c, evidence: evidence}
		notWritten := evidence == AfterUpdate && !slices.Contains(in.Before.Properties, change.Path[0])
		if notWritten || in.Before.TooMany {
			l.evidence = NoWrite
		}
		if forms, explained := l.explain(*change.field, leastKinship[l.evidence]); explained {
			baseline = addForms(baseline, forms)
		}
	}
	return baseline
}

func addForms(baseline, forms []resource.Form) []resource.Form {
	for _, form := range forms {
		if !slices.Contains(baseline, form) {
			baseline = append(baseline, form)
		}
	}
	return baseline
}

type learner struct {
	*comparer
	evidence Evidence
}

// explain gives the forms under which a field has no change, if there are any whose texts are at least so closely akin.
func (l *learner) explain(f field, least kinship) (forms []resource.Form, explained bool) {
	for _, change := range l.trial(f).changes {
		if change.WriteOnly {
			continue
		}
		var more []resource.Form
		switch inner := change.field; {
		case inner == nil || inner.desired == nil || inner.live == nil:
			return nil, false
		case isList(inner.desired) && isList(inner.live):
			more, explained = l.explainList(*inner, least)
		default:
			more, explained = l.explainValue(*inner, least)
		}
		if !explained {
			return nil, false
		}
		forms = append(forms, more...)
	}
	return forms, true
}

func (l *learner) explainValue(f field, least kinship) ([]resource.Form, bool) {
	choiceSwitched := isObject(f.desired) && isObject(f.live)
	if choiceSwitched || f.path.Holds(l.hidden) || f.path.Covered(l.hidden) {
		return nil, false
	}
	form, kinship := l.rewrittenForm(f), l.kinship(f)
	// An edit from one spelling to another leaves the value as it was, and rightly so.
	knownSpelling := kinship == equalInMeaning && slices.ContainsFunc(l.baseline, func(known resource.Form) bool {
		return known.Kind == form.Kind && known.Path == form.Path && known.Found == form.Found
	})
	if kinship < least || l.stayed(f.pattern(), f.live) && !knownSpelling {
		return nil, false
	}
	return []resource.Form{form}, true
}

// explainList pairs the items that are equal first, and then ever less closely akin ones.
// The other way round, any two items could pass for rewritings of each other.
func (l *learner) explainList(f field, least kinship) (forms []resource.Form, explained bool) {
	list := l.newListDiff(f)
	matched := list.matchInAnyOrder()
	for level := equalInMeaning; level >= least; level-- {
		forms = append(forms, l.matchAkin(list, matched, level)...)
	}
	if slices.Contains(matched, -1) {
		return nil, false
	}
	if !slices.IsSorted(matched) && !list.orderIsFree() && !l.reordersItself(f) {
		if l.Facts.Ordered.Has(f.properties()) || l.stayed(f.pattern(), f.live) {
			return nil, false
		}
		forms = append(forms, reorderedForm(f))
	}
	_, extra := list.splitOthers(list.unmatched(matched))
	_, extra = l.addedByAWS(f, extra)
	for _, item := range extra {
		if !l.mayBeAddedByAWS(f, item) {
			return nil, false
		}
		forms = append(forms, l.extendedForm(f, item))
	}
	return forms, true
}

// maxAkinItems bounds the unequal items that are tried against each other.
const maxAkinItems = 50

func (l *learner) matchAkin(list *listDiff, matched []int, level kinship) (forms []resource.Form) {
	free := list.unmatchedIndexes(matched)
	if len(free) > maxAkinItems {
		return nil
	}
	for i := range matched {
		for k := 0; k < len(free) && matched[i] < 0; k++ {
			// Texts that have nothing in common are paired only where there is no other way to pair them.
			if level == unrelated && len(free) > 1 && free[k] != i {
				continue
			}
			if more, explained := l.explain(list.element(i, list.found[free[k]]), level); explained {
				forms = append(forms, more...)
				matched[i] = free[k]
				free = slices.Delete(free, k, k+1)
			}
		}
	}
	return forms
}

func (l *learner) mayBeAddedByAWS(list field, item any) bool {
	properties := list.properties()
	if l.stayed(list.pattern().Child(schema.Every), item) {
		return false
	}
	if l.Facts.Extended.Has(properties) {
		return true
	}
	grants := l.Facts.Grants.Has(properties) || slices.ContainsFunc(keysOf(item), func(name string) bool {
		return name == "Effect" || l.Facts.Grants.Has([]string{name}) && !isZero(member(item, name))
	})
	return l.evidence == Conclusive && !grants && !l.Facts.Ordered.Has(properties)
}
