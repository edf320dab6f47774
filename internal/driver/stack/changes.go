package stack

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/driver"
	"konverge/internal/resource"
)

// An edition is a way to word the plan of a change set. An approval names a plan by its digest, so a
// change set keeps the edition of the release that proposed it, and stays approvable after an upgrade.
type edition int

const (
	firstEdition edition = iota
	// fullEdition also has the harmless changes that come without values, what is in a removed
	// nested stack, and the values of SSM-typed parameters. It calls no Add a replacement.
	fullEdition
)

// changes lists all that a change set does. AWS may leave resources out of a description with
// property values, and need not say so. The description without values is complete.
func (s *session) changes(ctx context.Context, set *changeSet, wording edition) ([]types.ResourceChange, error) {
	detailed, err := s.pages(ctx, set.DescribeChangeSetOutput, true)
	if err != nil {
		return nil, err
	}
	first, err := s.client.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: set.ChangeSetId})
	if err != nil {
		return nil, err
	}
	complete, err := s.pages(ctx, first, false)
	if err != nil {
		return nil, err
	}
	return merge(detailed, complete, wording), nil
}

// pages are the changes on a description's first page and on all that follow.
func (s *session) pages(ctx context.Context, page *cloudformation.DescribeChangeSetOutput, values bool) (changes []types.ResourceChange, err error) {
	id := page.ChangeSetId
	for {
		for _, change := range page.Changes {
			if change.ResourceChange != nil {
				changes = append(changes, *change.ResourceChange)
			}
		}
		if page.NextToken == nil {
			return changes, nil
		}
		page, err = s.client.DescribeChangeSet(ctx, &cloudformation.DescribeChangeSetInput{ChangeSetName: id, IncludePropertyValues: &values, NextToken: page.NextToken})
		if err != nil {
			return nil, err
		}
	}
}

// merge adds to the changes with values what only the complete list has. Where the two disagree, the greater harm counts.
func merge(detailed, complete []types.ResourceChange, wording edition) []types.ResourceChange {
	merged := slices.Clone(detailed)
	for _, c := range complete {
		at := slices.IndexFunc(detailed, func(d types.ResourceChange) bool {
			return aws.ToString(d.LogicalResourceId) == aws.ToString(c.LogicalResourceId)
		})
		mayMatter := destroys(c) || c.Action == types.ChangeActionImport || aws.ToString(c.ResourceType) == stackType
		switch {
		case at < 0 && (mayMatter || wording >= fullEdition):
			merged = append(merged, c)
		case at >= 0 && destroys(c) && !destroys(merged[at]):
			merged[at] = withHarmOf(c, merged[at])
		}
	}
	for i := range merged {
		if merged[i].Action == types.ChangeActionAdd && wording >= fullEdition {
			merged[i].Replacement = "" // Older replies say True, although there is nothing to replace.
		}
	}
	return merged
}

func destroys(c types.ResourceChange) bool {
	return c.Action != types.ChangeActionAdd && driver.Destroys(resource.PartChange{Action: string(c.Action), Replacement: string(c.Replacement)})
}

// withHarmOf is a detailed change with the verdict of the complete list, and the properties that are its cause.
func withHarmOf(complete, detailed types.ResourceChange) types.ResourceChange {
	causes := slices.DeleteFunc(slices.Clone(complete.Details), func(detail types.ResourceChangeDetail) bool {
		return detail.Target == nil || detail.Target.RequiresRecreation == types.RequiresRecreationNever
	})
	detailed.Action = complete.Action
	detailed.Replacement = complete.Replacement
	detailed.PolicyAction = complete.PolicyAction
	detailed.Details = slices.Concat(detailed.Details, causes)
	return detailed
}
