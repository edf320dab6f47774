package cloudcontrol

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/manifest"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	// maxListed and maxPages bound the listing that precedes a create. AWS may
	// ignore the size of page that is asked for, and may send empty pages.
	maxListed = 1000
	maxPages  = 100
	// maxReads bounds the objects read to find one whose identifier hides its name.
	maxReads = 100
)

// live is an object as Cloud Control reads it.
type live struct {
	identifier string
	model      resource.Fields
}

// read returns nil for an object that does not exist.
func (s *session) read(ctx context.Context, identifier string, options map[string]string) (*live, error) {
	out, err := s.client.GetResource(ctx, &cloudcontrol.GetResourceInput{
		TypeName: &s.TypeName, Identifier: &identifier, RoleArn: optional(options[optionRole]), TypeVersionId: optional(options[optionVersion]),
	})
	if awserr.Is(err, "ResourceNotFoundException") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", identifier, err)
	}
	if out.ResourceDescription == nil {
		return nil, fmt.Errorf("read %s: Cloud Control's reply has no description", identifier)
	}
	model, err := resource.Decode[resource.Fields]([]byte(aws.ToString(out.ResourceDescription.Properties)))
	if err != nil {
		return nil, fmt.Errorf("read %s: its properties are no JSON object", identifier)
	}
	if canonical := aws.ToString(out.ResourceDescription.Identifier); canonical != "" {
		identifier = canonical
	}
	return &live{identifier, model}, nil
}

// Find implements driver.Session.
func (s *session) Find(ctx context.Context, query driver.Query) (driver.Found, error) {
	want, identifier := query.Desired, query.Identifier
	if identifier == "" {
		identifier = want.Identifier
	}
	switch {
	case !s.typ.Has("read"), opaque(identifier):
		return driver.Found{}, nil
	case identifier != "":
		return s.findByIdentifier(ctx, identifier, want)
	}
	if key, ok := s.otherIdentifier(want.Model); ok && query.Thorough {
		// Not every read handler takes the other identifiers that its schema lists.
		if found, err := s.findByIdentifier(ctx, key, want); !definite(err) {
			return found, err
		}
	}
	if len(want.Names) == 0 || opaque(want.Names[0]) || !s.typ.Has("list") || s.typ.ListNeedsInput {
		return driver.Found{}, nil
	}
	if len(s.typ.Facts.Flat) > 0 {
		if found, err := s.findFlat(ctx, want); !definite(err) && (err != nil || found != driver.Found{}) {
			return found, err
		}
	}
	found, err := s.findByName(ctx, want, query.Thorough)
	if definite(err) && !query.Thorough {
		return driver.Found{}, nil // A role need not be allowed to list in order to create.
	}
	return found, err
}

// definite reports whether an error would come again on a retry.
func definite(err error) bool { return err != nil && awserr.Classify(err).Retry != resource.RetrySoon }

func (s *session) findByIdentifier(ctx context.Context, identifier string, want driver.Desired) (driver.Found, error) {
	object, err := s.read(ctx, identifier, want.Options)
	if err != nil || object == nil {
		return driver.Found{Absent: err == nil}, err
	}
	// The claim must be on one spelling, however the object was asked for.
	if identifier, ok := s.typ.Identifier(object.model); ok {
		return driver.Found{Identifier: identifier}, nil
	}
	return driver.Found{Identifier: object.identifier}, nil
}

// otherIdentifier is an additional identifier that the model gives, as JSON.
func (s *session) otherIdentifier(model resource.Fields) (string, bool) {
	for _, paths := range s.typ.AdditionalIdentifiers {
		key := resource.Fields{}
		for _, path := range paths {
			if value, ok := path.Get(model); ok && len(path) == 1 && !resource.AnyString(value, opaque) {
				key[path[0]] = value
			}
		}
		if len(key) == len(paths) && len(key) > 0 {
			return string(resource.Encode(key)), true
		}
	}
	return "", false
}

// findByName serves the types whose identifier AWS derives from a name, such as
// a queue's URL. Their failed create can carry somebody else's identifier too.
func (s *session) findByName(ctx context.Context, want driver.Desired, thorough bool) (driver.Found, error) {
	identifiers, whole, err := s.listUnlessTooMany(ctx, want.Options, thorough)
	if err != nil {
		return driver.Found{}, err
	}
	candidates := slices.DeleteFunc(slices.Clone(identifiers), func(id string) bool { return !holdsName(id, want.Names[0]) })
	if thorough && len(candidates) == 0 && len(identifiers) > 0 {
		sample, err := s.read(ctx, identifiers[0], want.Options)
		if err != nil {
			return driver.Found{}, err
		}
		if !s.showsName(sample) {
			candidates = identifiers
		}
	}
	if len(candidates) > maxReads {
		return driver.Found{}, nil
	}
	var matches []string
	sure := whole
	for _, identifier := range candidates {
		object, err := s.read(ctx, identifier, want.Options)
		if err != nil {
			return driver.Found{}, err
		}
		same, known := s.sameName(want.Model, object)
		// With more after the name, as a revision, AWS may allow several of it.
		if same && !thorough && !endsInName(identifier, want.Names[0]) {
			same, known = false, false
		}
		if sure = sure && known; same {
			matches = append(matches, object.identifier)
		}
	}
	switch len(matches) {
	case 0:
		return driver.Found{Absent: sure}, nil
	case 1:
		return driver.Found{Identifier: matches[0]}, nil
	}
	return driver.Found{}, nil
}

// cutListing is the start of a listing that had too many objects to finish.
type cutListing struct {
	identifiers []string
	at          time.Time
}

// listUnlessTooMany reuses a listing that was cut short. Another would be too, and could prove nothing absent.
func (s *session) listUnlessTooMany(ctx context.Context, options map[string]string, thorough bool) (identifiers []string, whole bool, err error) {
	here := s.schemaKey(options[optionVersion])
	if known, ok := s.cutListings.Load(here); ok && !thorough && s.now().Sub(known.(cutListing).at) < time.Minute {
		return known.(cutListing).identifiers, false, nil
	}
	if identifiers, whole, err = s.list(ctx, options); err == nil && !whole && len(identifiers) >= maxListed {
		s.cutListings.Store(here, cutListing{identifiers, s.now()})
	}
	return identifiers, whole, err
}

func (s *session) list(ctx context.Context, options map[string]string) (identifiers []string, whole bool, err error) {
	pages := cloudcontrol.NewListResourcesPaginator(s.client, &cloudcontrol.ListResourcesInput{
		TypeName: &s.TypeName, MaxResults: aws.Int32(100), RoleArn: optional(options[optionRole]), TypeVersionId: optional(options[optionVersion]),
	})
	for n := 0; n < maxPages && len(identifiers) < maxListed && pages.HasMorePages(); n++ {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, false, fmt.Errorf("list %s: %w", s.TypeName, err)
		}
		for _, description := range page.ResourceDescriptions {
			identifiers = append(identifiers, aws.ToString(description.Identifier))
		}
	}
	return identifiers, !pages.HasMorePages(), nil
}

// ownName is the property that names the object itself, not its parent: Name,
// QueueName for a Queue, GroupName for a SecurityGroup.
func (s *session) ownName(model resource.Fields) (property, name string) {
	noun := s.typ.Name[strings.LastIndex(s.typ.Name, ":")+1:]
	for _, candidate := range s.typ.TopLevel() {
		stem, isName := strings.CutSuffix(candidate, "Name")
		text, given := model[candidate].(string)
		if isName && given && strings.HasSuffix(noun, stem) && len(candidate) > len(property) && !(schema.Path{candidate}).Covered(s.typ.WriteOnly) {
			property, name = candidate, text
		}
	}
	return property, name
}

func (s *session) showsName(object *live) bool {
	if object == nil {
		return false
	}
	_, name := s.ownName(object.model)
	return name != "" && holdsName(object.identifier, name)
}

// sameName compares the name, and the parents within which it is unique. No
// schema says which properties those are, so the answer is not always known.
func (s *session) sameName(want resource.Fields, found *live) (same, known bool) {
	property, name := s.ownName(want)
	if found == nil || found.model[property] != name {
		return false, true
	}
	same = true
	for _, path := range slices.Concat(s.typ.CreateOnly, s.typ.ConditionalCreateOnly) {
		wanted, given := manifest.Text(want[path[0]])
		got, shown := manifest.Text(found.model[path[0]])
		if !namesParent(path) || path[0] == property || lastPart(wanted) == lastPart(got) || path.Covered(s.typ.WriteOnly) {
			continue
		}
		inIdentifier := shown && endsInName(strings.TrimRight(strings.TrimSuffix(found.identifier, name), "/:|"), lastPart(got))
		switch {
		case given && shown && (inIdentifier || slices.Contains(s.typ.Root.Required, path[0])):
			return false, true
		case given || inIdentifier:
			same = false
		}
	}
	return same, same
}

// lastPart lets a parent's ARN equal its name.
func lastPart(identifier string) string { return identifier[strings.LastIndexAny(identifier, ":/")+1:] }

var (
	refersToAnother = regexp.MustCompile(`(Name|Id|Identifier|Arn|ARN|Cluster)$`)
	neverAParent    = regexp.MustCompile(`(?i)kms|key|role|certificate|snapshot|source`)
)

func namesParent(path schema.Path) bool {
	return len(path) == 1 && refersToAnother.MatchString(path[0]) && !neverAParent.MatchString(path[0])
}

func endsInName(identifier, name string) bool {
	before, ok := strings.CutSuffix(identifier, name)
	return ok && (before == "" || strings.ContainsAny(before[len(before)-1:], "/:|"))
}

// holdsName also finds a name that AWS has added to, as in a secret's ARN.
func holdsName(identifier, name string) bool {
	for end := range len(identifier) + 1 {
		if (end == len(identifier) || strings.ContainsRune("-/:|", rune(identifier[end]))) && endsInName(identifier[:end], name) {
			return true
		}
	}
	return false
}
