package cloudcontrol

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

// version is a version of a private resource type, hook or module. AWS refuses
// to deregister the default while others exist, and the last takes the type with it.
type version struct{ *session }

func newVersion(s *session) driver.Session { return version{s} }

// typeOf is the ARN of a version's type.
func typeOf(versionARN string) string {
	return versionARN[:max(strings.LastIndexByte(versionARN, '/'), 0)]
}

// Observe implements driver.Session.
func (v version) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	seen, err := v.session.Observe(ctx, want, object, check)
	if change := seen.Change; change != nil {
		change.Plan.Notes = append(change.Plan.Notes, fmt.Sprintf(
			"registers a new version; the last %d that this resource registered are kept, and older ones are deregistered once the default has moved", v.KeepVersions))
	}
	return seen, err
}

// typeIsGone reads the error of a listing. CFNRegistryException is the registry's word for any failure,
// and a delete on the strength of it could deregister a default that is still in use.
func (v version) typeIsGone(ctx context.Context, object resource.Object, err error) bool {
	if !awserr.Is(err, "CFNRegistryException") {
		return awserr.Is(err, "TypeNotFoundException")
	}
	out, err := v.cloudFormation().DescribeType(ctx, &cloudformation.DescribeTypeInput{Arn: aws.String(typeOf(object.Identifier))})
	return awserr.Is(err, "TypeNotFoundException") || err == nil && out.DeprecatedStatus == types.DeprecatedStatusDeprecated
}

// Delete implements driver.Session.
func (v version) Delete(ctx context.Context, object resource.Object) (*driver.Change, error) {
	var others, foreign int
	var exists, isDefault bool
	pages := cloudformation.NewListTypeVersionsPaginator(v.cloudFormation(), &cloudformation.ListTypeVersionsInput{Arn: aws.String(typeOf(object.Identifier))})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if v.typeIsGone(ctx, object, err) {
			return v.session.Delete(ctx, object) // The delete finds that out.
		}
		if err != nil {
			return nil, err
		}
		for _, summary := range page.TypeVersionSummaries {
			arn := aws.ToString(summary.Arn)
			if arn == object.Identifier {
				exists, isDefault = true, aws.ToBool(summary.IsDefaultVersion)
				continue
			}
			if others++; !slices.ContainsFunc(v.Objects, func(own resource.Object) bool { return own.Identifier == arn }) {
				foreign++
			}
		}
	}
	if isDefault && foreign > 0 {
		return nil, resource.Block(resource.InUse, "%s is the default version, and AWS will not deregister it beside the %d that others registered; make one of those the default",
			object.Identifier, foreign).After(5 * time.Minute)
	}
	change, err := v.session.Delete(ctx, object)
	if err != nil {
		return nil, err
	}
	change.Last = isDefault && others > 0
	if exists && foreign == 0 {
		change.Plan.Notes = append(change.Plan.Notes, "the default version goes last, and the type is deregistered with it")
	} else if exists {
		change.Plan.Notes = append(change.Plan.Notes, fmt.Sprintf("the %d versions that others registered stay", foreign))
	}
	return change, nil
}

// permanent is a publisher or a published version, which AWS cannot take back.
type permanent struct{ *session }

func newPermanent(s *session) driver.Session { return permanent{s} }

// Delete implements driver.Session.
func (permanent) Delete(_ context.Context, object resource.Object) (*driver.Change, error) {
	return leaves(fmt.Sprintf("AWS cannot delete %s, so it is only forgotten", object.Identifier)), nil
}

// leaves is a delete that does nothing in AWS.
func leaves(note string) *driver.Change {
	return &driver.Change{Plan: resource.Plan{Action: resource.ActionDelete, Notes: []string{note}}}
}
