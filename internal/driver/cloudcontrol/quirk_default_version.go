package cloudcontrol

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
)

// defaultVersion is a pointer from a type to one of its versions, so its object
// is the type's ARN. All three create handlers just set the pointer, and serve
// for updates too: a module's has no update handler. It is read with
// DescribeType, since the resource type's read handler ignores its own identifier.
type defaultVersion struct {
	*session
	// family is "resource", "hook" or "module".
	family string
}

func newDefaultVersion(s *session) driver.Session {
	family := strings.TrimSuffix(strings.TrimPrefix(s.TypeName, "AWS::CloudFormation::"), "DefaultVersion")
	return defaultVersion{s, strings.ToLower(family)}
}

// versionARN is the version that a model names, in either of its forms.
func (d defaultVersion) versionARN(model resource.Fields) string {
	text := func(name string) string { value, _ := model[name].(string); return value }
	if arn := cmp.Or(text("TypeVersionArn"), text("Arn")); arn != "" {
		return arn
	}
	target, name := d.Target, strings.ReplaceAll(cmp.Or(text("TypeName"), text("ModuleName")), "::", "-")
	return fmt.Sprintf("arn:%s:cloudformation:%s:%s:type/%s/%s/%s", d.Partition, target.Region, target.AccountID, d.family, name, text("VersionId"))
}

// Bind implements driver.Session.
func (d defaultVersion) Bind(ctx context.Context, spec resource.Fields) (driver.Desired, error) {
	want, err := d.session.Bind(ctx, spec)
	want.Identifier, want.Names = typeOf(d.versionARN(want.Model)), nil
	return want, err
}

// Find implements driver.Session. A type always has a default, and to declare one is to ask for it to move.
func (d defaultVersion) Find(_ context.Context, query driver.Query) (driver.Found, error) {
	if query.Identifier != "" {
		return driver.Found{Identifier: query.Desired.Identifier}, nil
	}
	return driver.Found{Absent: true}, nil
}

// Observe implements driver.Session.
func (d defaultVersion) Observe(ctx context.Context, want driver.Desired, object resource.Object, _ bool) (driver.Observation, error) {
	wanted := d.versionARN(want.Model)
	if want.Identifier != object.Identifier && want.Identifier != "" {
		other := resource.Difference{Path: "type", Change: "Modify", Found: object.Identifier, Wanted: want.Identifier, Recreation: "Always"}
		return driver.Observation{Change: &driver.Change{Replace: driver.CreateFirst, Plan: resource.Plan{Action: resource.ActionReplace, Differences: []resource.Difference{other}}}}, nil
	}
	out, err := d.cloudFormation().DescribeType(ctx, &cloudformation.DescribeTypeInput{Arn: &object.Identifier})
	if awserr.Is(err, "TypeNotFoundException") || err == nil && out.DeprecatedStatus == types.DeprecatedStatusDeprecated {
		return driver.Observation{Missing: true}, nil
	}
	if err != nil {
		return driver.Observation{}, err
	}
	current := object.Identifier + "/" + aws.ToString(out.DefaultVersionId)
	seen := driver.Observation{Status: resource.Fields{"arn": object.Identifier, "versionId": path.Base(current)}}
	if d.family == "module" {
		seen.Status["arn"] = current
	}
	switch written := d.Written; {
	case current == wanted:
	case written != nil && d.now().Sub(written.At) < readLag && current != d.versionARN(d.Applied.Model):
		seen.Unready = resource.Block(resource.Updating, "waiting for a read to show the change").After(2 * time.Second)
	default:
		change, err := d.Create(ctx, want)
		change.Plan = resource.Plan{Action: resource.ActionUpdate, Differences: []resource.Difference{{Path: "defaultVersion", Change: "Modify", Found: current, Wanted: wanted}}}
		seen.Change = &change
		return seen, err
	}
	return seen, nil
}

// Delete implements driver.Session.
func (defaultVersion) Delete(context.Context, resource.Object) (*driver.Change, error) {
	return leaves("nothing changes in AWS: the type keeps its default version"), nil
}

// Send implements driver.Session.
func (d defaultVersion) Send(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	progress, err := d.session.Send(ctx, op)
	return d.ofType(progress, op), err
}

// Poll implements driver.Session.
func (d defaultVersion) Poll(ctx context.Context, op *resource.Operation) (driver.Progress, error) {
	progress, err := d.session.Poll(ctx, op)
	return d.ofType(progress, op), err
}

func (d defaultVersion) ofType(progress driver.Progress, op *resource.Operation) driver.Progress {
	progress.Identifier, progress.Owned = typeOf(d.versionARN(op.Applying.Model)), progress.Done
	return progress
}
