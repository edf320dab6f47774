package cloudcontrol

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudcontrol"

	"konverge/internal/driver"
)

// findFlat is for the types that accounts have thousands of, whose identifier is a stem and then the name.
// It needs one read where a listing needs a call for every page. The stem differs between
// partitions and endpoints, so it is taken from an object that AWS lists. The zero Found means that it cannot tell.
func (s *session) findFlat(ctx context.Context, want driver.Desired) (driver.Found, error) {
	here := s.schemaKey("")
	stem, known := s.stems.Load(here)
	if !known {
		page, err := s.client.ListResources(ctx, &cloudcontrol.ListResourcesInput{TypeName: &s.typ.Name, RoleArn: optional(want.Options[optionRole])})
		if err != nil {
			return driver.Found{}, fmt.Errorf("list %s: %w", s.typ.Name, err)
		}
		if len(page.ResourceDescriptions) == 0 {
			return driver.Found{Absent: aws.ToString(page.NextToken) == ""}, nil
		}
		sample := aws.ToString(page.ResourceDescriptions[0].Identifier)
		stem = sample[:strings.LastIndexAny(sample, ":/")+1]
		s.stems.Store(here, stem)
	}
	return s.findByIdentifier(ctx, stem.(string)+want.Names[0], want)
}
