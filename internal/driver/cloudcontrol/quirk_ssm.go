package cloudcontrol

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"konverge/internal/awserr"
	"konverge/internal/driver"
	"konverge/internal/resource"
	"konverge/internal/schema"
)

// document has a version and a status that Cloud Control's model lacks.
type document struct{ *session }

func newDocument(s *session) driver.Session { return document{s} }

// Observe implements driver.Session.
func (d document) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	seen, err := d.session.Observe(ctx, want, object, check)
	if err != nil || d.found == nil {
		return seen, err
	}
	// What the schema calls conditional is done in place by this update method.
	if change := seen.Change; change != nil && change.Replace == driver.InPlace && want.Model["UpdateMethod"] == "NewVersion" {
		for i, difference := range change.Plan.Differences {
			if difference.Recreation == "Conditionally" {
				// It stays destructive: SSM runs the associations whose document's version changes.
				change.Plan.Differences[i].Recreation, change.Plan.Notes = "Never", []string{
					"makes a new default version; each association that uses the default runs now, unless it has applyOnlyAtCronInterval",
				}
			}
		}
	}
	if d.settled(seen) || d.Key.Kind == schema.KindCloudControl {
		d.keep(seen.Status, "documentVersion", "status")
		return seen, nil
	}
	out, err := ssm.NewFromConfig(d.AWS).DescribeDocument(ctx, &ssm.DescribeDocumentInput{Name: &object.Identifier})
	if err != nil || out.Document == nil {
		return seen, unlessDecorative(err)
	}
	seen.Status["documentVersion"], seen.Status["status"] = aws.ToString(out.Document.DefaultVersion), string(out.Document.Status)
	return seen, nil
}

// parameter has a version that Cloud Control's model lacks.
type parameter struct{ *session }

func newParameter(s *session) driver.Session { return parameter{s} }

// Observe implements driver.Session.
func (p parameter) Observe(ctx context.Context, want driver.Desired, object resource.Object, check bool) (driver.Observation, error) {
	seen, err := p.session.Observe(ctx, want, object, check)
	if err != nil || p.found == nil {
		return seen, err
	}
	if p.settled(seen) || p.Key.Kind == schema.KindCloudControl {
		p.keep(seen.Status, "arn", "version")
		return seen, nil
	}
	out, err := ssm.NewFromConfig(p.AWS).GetParameter(ctx, &ssm.GetParameterInput{Name: &object.Identifier})
	if err != nil || out.Parameter == nil {
		return seen, unlessDecorative(err)
	}
	seen.Status["arn"], seen.Status["version"] = aws.ToString(out.Parameter.ARN), json.Number(strconv.FormatInt(out.Parameter.Version, 10))
	return seen, nil
}

// unlessDecorative drops the refusal of a read that only adds to status.
func unlessDecorative(err error) error {
	if awserr.Refused(err) && definite(err) {
		return nil
	}
	return err
}
