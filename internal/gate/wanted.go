package gate

import (
	"context"
	"slices"
	"strings"

	"konverge/internal/resource"
)

// wantedByAnother holds the deletion of an object that another declared resource names.
func wantedByAnother(ctx context.Context, g Gate, p Proposal) (*Verdict, error) {
	r := p.Record
	for _, object := range p.Deletes {
		other, err := g.wanter(ctx, r, object)
		if err != nil {
			return nil, err
		}
		if other == nil {
			continue
		}
		who := r.Mention(other.Key)
		var verdict *Verdict
		switch {
		case r.Deletion != nil:
			verdict = hold(resource.DeletionHeld, resource.CodeSameObject,
				"%s names the same AWS object; if that is its new name, give it the annotation %srenamed-from: %s", who, resource.AnnotationPrefix, r.Key)
		case p.Purpose.Is(retiring):
			verdict = hold(resource.DeletionHeld, resource.CodeSameObject, "%s names it; give that the annotation %sadopt to hand it over", who, resource.AnnotationPrefix)
		default:
			verdict = hold(resource.DeletionHeld, resource.CodeSameObject, "replacing it means deleting %s first, which %s names too", object.Identifier, who)
		}
		return verdict.causedBy(r, other.Key).recheck(recheckUnannounced), nil
	}
	return nil, nil
}

// AsksToAdopt reports whether a record that a SameObject verdict names is ready to adopt the object.
func AsksToAdopt(other *resource.Record) bool {
	policy := other.Desired.Policy
	bound := other.Wants.Generation == other.Generation
	return bound && (policy.AdoptNamed || policy.AdoptIdentifier != "")
}

// wanter is a declared record that names one of r's objects, or nil.
func (g Gate) wanter(ctx context.Context, r *resource.Record, object resource.Object) (*resource.Record, error) {
	return g.findPending(ctx, r.TypeName, func(other *resource.Record) bool {
		return other.Key != r.Key && r.Heeds(other) && mayReach(other, r.Target, r.TypeName) && wants(other, r, object)
	})
}

func (g Gate) findPending(ctx context.Context, typeName string, test func(*resource.Record) bool) (*resource.Record, error) {
	keys, err := g.Facts.Pending(ctx, typeName)
	if err != nil {
		return nil, err
	}
	return g.find(ctx, keys, func(other *resource.Record) bool { return other.Pending() && test(other) })
}

// mayReach reports whether a record is, or may turn out to be, where it would see the objects of a type in a target.
func mayReach(other *resource.Record, target resource.Target, typeName string) bool {
	if other.State.Reason == resource.ProviderNotAllowed {
		return false
	}
	stepped := other.Wants.Generation == other.Generation || other.Status.ObservedGeneration == other.Generation
	if !stepped || other.Target.AccountID == "" {
		return true
	}
	return resource.ClaimOn(other.Target, typeName, "") == resource.ClaimOn(target, typeName, "")
}

// wants reports whether a declared record names, or may name, an object of r's.
func wants(other, r *resource.Record, object resource.Object) bool {
	if adopt := other.Desired.Policy.AdoptIdentifier; adopt != "" {
		if adopt == object.Identifier || slices.Contains(object.Names, adopt) {
			return true
		}
	}
	mentions := func(value string) bool {
		return resource.AnyString(other.Desired.Spec, func(text string) bool { return text == value })
	}
	named := other.Wants
	if named.Generation != other.Generation {
		// Its spec is not bound yet, so only the text can tell.
		return mentions(object.Identifier) || slices.ContainsFunc(object.Names, mentions) || sharesName(other.Desired.Spec, r.Desired.Spec)
	}
	sameNames := len(named.Names) > 0 && slices.Equal(named.Names, object.Names)
	if named.Identifier == object.Identifier || sameNames {
		return true
	}
	// AWS has refused its create as a duplicate, and does not say of what.
	neitherNamed := named.Identifier == "" && len(named.Names)+len(object.Names) == 0
	return other.State.Reason == resource.AlreadyExists && (neitherNamed || mentions(object.Identifier))
}

// sharesName reports whether two specs give the same text for a field that ends in "name".
func sharesName(a, b resource.Fields) bool {
	for field, value := range a {
		lower := strings.ToLower(field)
		switch value := value.(type) {
		case string:
			isName := strings.HasSuffix(lower, "name") && lower != "typename"
			if isName && b[field] == value {
				return true
			}
		case resource.Fields:
			inner, _ := b[field].(resource.Fields)
			if lower == "desiredstate" && sharesName(value, inner) {
				return true
			}
		}
	}
	return false
}
