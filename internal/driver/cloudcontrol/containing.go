package cloudcontrol

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

const (
	// maxDescribed is the most resources that DescribeStackResources gives. It has no next page.
	maxDescribed = 100
	stackIDTag   = "aws:cloudformation:stack-id"
)

// member is a resource that a stack has now.
type member struct{ typeName, physicalID string }

// ContainingStack implements driver.StackFinder.
func (s *session) ContainingStack(ctx context.Context, identifier string) (string, error) {
	_, hasQuirk := quirks[s.TypeName]
	if hasQuirk && strings.HasPrefix(s.TypeName, "AWS::CloudFormation::") {
		return "", nil
	}
	object := physicalIDsOf(s.TypeName, identifier)
	inDoubt := false
	for _, physicalID := range slices.Concat(object.unique, object.local) {
		stackID, members, err := s.stackOf(ctx, physicalID)
		switch {
		case denied(err):
			return s.taggedStack(ctx, identifier)
		case err != nil:
			return "", fmt.Errorf("look for a stack that contains %s: %w", identifier, err)
		case object.surelyAmong(members):
			return stackID, nil
		}
		inDoubt = inDoubt || stackID != ""
	}
	if !inDoubt {
		return "", nil
	}
	// AWS names one stack for a physical id, and it may have named a deleted one, or one that has
	// another object of that id. The tag names a stack too, but it outlasts the stack's letting go.
	stackID, err := s.taggedStack(ctx, identifier)
	if err != nil || stackID == "" {
		return "", err
	}
	members, err := s.listMembers(ctx, stackID)
	switch {
	case denied(err):
		return stackID, nil
	case err != nil:
		return "", fmt.Errorf("list the resources of %s: %w", stackID, err)
	case object.maybeAmong(members):
		return stackID, nil
	}
	return "", nil
}

func denied(err error) bool { return awserr.Is(err, "AccessDenied", "AccessDeniedException") }

// noSuchStack reads AWS's message, since CloudFormation has one code for most of its refusals.
func noSuchStack(err error) bool {
	return awserr.Is(err, "ValidationError") && strings.Contains(awserr.Message(err), "does not exist")
}

// physicalIDs are those that CloudFormation may know an object by. For a compound identifier
// that is the whole or one part, and no schema says which.
type physicalIDs struct {
	typeName string
	// unique ones can mean no other object of the type. local ones are names within a
	// parent, such as that of an API's stage.
	unique, local []string
	parts         []string
}

func physicalIDsOf(typeName, identifier string) physicalIDs {
	ids := physicalIDs{typeName: typeName, unique: []string{identifier}}
	if _, path, found := strings.Cut(identifier, ":rule/"); found && typeName == "AWS::Events::Rule" {
		// Cloud Control knows a rule by its ARN, and CloudFormation as "name" or "bus|name".
		ids.unique = append(ids.unique, strings.ReplaceAll(path, "/", "|"))
	}
	if !strings.Contains(identifier, "|") {
		return ids
	}
	ids.parts = strings.Split(identifier, "|")
	typ, known := schema.Builtin().Type(typeName)
	for i, part := range ids.parts {
		generated := known && i < len(typ.PrimaryIdentifier) && typ.PrimaryIdentifier[i].Covered(typ.ReadOnly)
		if generated {
			ids.unique = append(ids.unique, part)
		} else if part != "" {
			ids.local = append(ids.local, part)
		}
	}
	return ids
}

func (ids physicalIDs) anyAmong(physicalIDs []string, members []member) bool {
	return slices.ContainsFunc(physicalIDs, func(id string) bool { return slices.Contains(members, member{ids.typeName, id}) })
}

func (ids physicalIDs) maybeAmong(members []member) bool {
	return ids.anyAmong(ids.unique, members) || ids.anyAmong(ids.local, members)
}

// surelyAmong takes a local name for the object's only in a stack that has its parents too.
func (ids physicalIDs) surelyAmong(members []member) bool {
	if ids.anyAmong(ids.unique, members) {
		return true
	}
	for _, part := range ids.parts {
		if !slices.ContainsFunc(members, func(m member) bool { return m.physicalID == part }) {
			return false
		}
	}
	return ids.anyAmong(ids.local, members)
}

// stackOf is the stack that AWS names for a physical id, or "", and all that it has now.
func (s *session) stackOf(ctx context.Context, physicalID string) (stackID string, members []member, err error) {
	out, err := s.cloudFormation().DescribeStackResources(ctx, &cloudformation.DescribeStackResourcesInput{PhysicalResourceId: &physicalID})
	if noSuchStack(err) {
		return "", nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	for _, one := range out.StackResources {
		stackID = aws.ToString(one.StackId)
		if !letGo(one.ResourceStatus) {
			members = append(members, member{aws.ToString(one.ResourceType), aws.ToString(one.PhysicalResourceId)})
		}
	}
	mayBeCutOff := len(out.StackResources) >= maxDescribed && !slices.Contains(members, member{s.TypeName, physicalID})
	if mayBeCutOff {
		members, err = s.listMembers(ctx, stackID)
	}
	return stackID, members, err
}

func (s *session) listMembers(ctx context.Context, stackID string) ([]member, error) {
	var members []member
	pages := cloudformation.NewListStackResourcesPaginator(s.cloudFormation(), &cloudformation.ListStackResourcesInput{StackName: &stackID})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if noSuchStack(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		for _, one := range page.StackResourceSummaries {
			if !letGo(one.ResourceStatus) {
				members = append(members, member{aws.ToString(one.ResourceType), aws.ToString(one.PhysicalResourceId)})
			}
		}
	}
	return members, nil
}

// letGo reports whether a stack has deleted or retained a resource. A deleted stack lists those for 90 days.
func letGo(status types.ResourceStatus) bool {
	return status == types.ResourceStatusDeleteComplete || status == types.ResourceStatusDeleteSkipped
}

// taggedStack is the stack that an object's tag names. It is "" if the object has no such tag or may not be read.
func (s *session) taggedStack(ctx context.Context, identifier string) (string, error) {
	options := s.options
	if options == nil && s.Applied != nil {
		options = s.Applied.Options
	}
	found, err := s.read(ctx, identifier, options)
	if definite(err) {
		return "", nil
	}
	if err != nil || found == nil {
		return "", err
	}
	path := schema.Path{"Tags"}
	if typ, known := schema.Builtin().Type(s.TypeName); known {
		if own, tagged := typ.TagPath(); tagged {
			path = own
		}
	}
	tags, _ := path.Get(found.model)
	return stackInTags(tags), nil
}

// stackInTags reads tags in any of their shapes: a map, or a list of Key and Value or of TagKey and TagValue.
func stackInTags(tags any) (stackID string) {
	switch tags := tags.(type) {
	case resource.Fields:
		stackID, _ = tags[stackIDTag].(string)
	case []any:
		for _, tag := range tags {
			pair, _ := tag.(resource.Fields)
			for _, prefix := range []string{"", "Tag"} {
				if pair[prefix+"Key"] == stackIDTag {
					stackID, _ = pair[prefix+"Value"].(string)
				}
			}
		}
	}
	return stackID
}
