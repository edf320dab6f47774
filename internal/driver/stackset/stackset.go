// Package stackset drives CloudFormation StackSets and their instances.
//
// One read gives the whole change, which is one plan and one chain of calls:
//
//	[CreateStackSet or UpdateStackSet ▶] CreateStackInstances… ▶ UpdateStackInstances… ▶ DeleteStackInstances… [▶ DeleteStackSet]
//
// The words used here:
//
//   - An instance is the set's stack in one account and region.
//   - A unit is an organizational unit, or the organization's root. A spec can target a whole unit,
//     and then only AWS knows which accounts that means.
//   - A site is an account or a unit, in one region.
//   - The targets are the sites that a spec wants, and the work is how the instances differ from them.
//   - The memo is what konverge sent and no read gives back, such as the value of a NoEcho parameter.
//
// Observe, in observe.go, is the place to start reading.
package stackset

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/driver/template"
	"konverge/internal/resource"
	"konverge/internal/schema"
	"konverge/internal/secret"
)

const (
	// TypeName is what a record claims a StackSet as.
	TypeName = "AWS::CloudFormation::StackSet"

	pageSize    = 100
	setNotFound = "StackSetNotFoundException"
	groupsField = "StackInstancesGroup"
)

// Driver is the StackSet driver.
type Driver struct {
	templates *template.Store
	now       func() time.Time
	// A step that sees a chain end goes on to observe the set, and a large set cannot be listed
	// twice in the time that a step has. finalRead therefore keeps the read that ended the chain.
	finalRead atomic.Pointer[keptRead]
}

// New returns the driver.
func New(templates *template.Store, now func() time.Time) *Driver {
	return &Driver{templates: templates, now: now}
}

// Open starts a session.
func (d *Driver) Open(subject *driver.Subject) driver.Session {
	return &session{Driver: d, Subject: subject, client: cloudformation.NewFromConfig(subject.AWS)}
}

type session struct {
	*Driver
	*driver.Subject
	client *cloudformation.Client
	// callAs comes from the bound spec or, where there is none, from the saved chain or the last spec.
	callAs types.CallAs
	bound  boundSpec
}

// boundSpec is what Bind leaves for the rest of a session.
type boundSpec struct {
	model    resource.Fields
	template template.Pin
	ignored  []schema.Path
	// targetsUnknown is set in a plan whose targets refer to values that are known only after apply.
	targetsUnknown bool
	// parameters are those that the template declares. They are fetched when first needed.
	parameters     map[string]template.Parameter
	parametersRead bool
}

func isUnknown(text string) bool { return strings.Contains(text, resource.Unknown) }

// Bind implements driver.Session.
func (s *session) Bind(ctx context.Context, fields resource.Fields) (driver.Desired, error) {
	model, ignored, err := template.Bind(s.Subject, schema.KindStackSet, fields)
	if err != nil {
		return driver.Desired{}, err
	}
	for _, path := range secret.Paths(model) {
		if !takesSecret(path) {
			return driver.Desired{}, s.Manifest.InvalidField("spec."+schema.FieldName(path[0]), "a secret can feed only parameters, their overrides, tags and the description")
		}
	}
	s.bound = boundSpec{model: model, ignored: ignored, targetsUnknown: hasUnknownTargets(fields)}
	if s.bound.targetsUnknown {
		delete(model, groupsField)
	}
	wanted := parse(model)
	if _, bad := targetsOf(wanted); bad != nil {
		return driver.Desired{}, s.Manifest.InvalidField(bad.field, "%s", bad.message)
	}
	s.callAs = wanted.CallAs
	want := driver.Desired{Model: model, Identifier: wanted.StackSetName, Names: []string{wanted.StackSetName}}
	s.bound.template, want.Source, err = s.templates.Locate(ctx, s.Subject, model)
	return want, err
}

// takesSecret reports whether a secret may feed a path. One in TemplateURL is refused later, with a message of its own.
func takesSecret(path []string) bool {
	return slices.Contains([]string{"Parameters", "Tags", "Description", "TemplateURL"}, path[0]) || slices.Contains(path, "ParameterOverrides")
}

func hasUnknownTargets(fields resource.Fields) bool {
	for name, value := range fields {
		if strings.EqualFold(name, groupsField) && resource.AnyString(value, isUnknown) {
			return true
		}
	}
	return false
}

// Find implements driver.Session.
func (s *session) Find(ctx context.Context, query driver.Query) (driver.Found, error) {
	name := cmp.Or(query.Identifier, query.Desired.Identifier)
	if isUnknown(name) {
		return driver.Found{}, nil
	}
	if _, id, isARN := strings.Cut(name, ":stackset/"); isARN {
		name = id
	}
	live, err := s.describe(ctx, name)
	if err != nil {
		return driver.Found{}, err
	}
	if live == nil {
		return driver.Found{Absent: true}, nil
	}
	return driver.Found{Identifier: aws.ToString(live.StackSetId)}, nil
}
