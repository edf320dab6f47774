package cloudformation

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"konverge/internal/sandbox/cloudcontrol"
	"konverge/internal/sandbox/wire"
	"konverge/internal/schema"
)

type detection struct {
	stack     *stack
	started   time.Time
	finished  bool
	resources []resourceDrift
	drifted   int
}

type resourceDrift struct {
	StackID                                           string `xml:"StackId"`
	LogicalID                                         string `xml:"LogicalResourceId"`
	PhysicalID                                        string `xml:"PhysicalResourceId"`
	ResourceType, StackResourceDriftStatus, Timestamp string
	ExpectedProperties, ActualProperties              string               `xml:",omitempty"`
	PropertyDifferences                               []propertyDifference `xml:"PropertyDifferences>member"`
}

type propertyDifference struct{ PropertyPath, ExpectedValue, ActualValue, DifferenceType string }

func (d *detection) verdict() string {
	if d.drifted > 0 {
		return "DRIFTED"
	}
	return "IN_SYNC"
}

// differences compares what a template sets, and only that, with a live value.
func differences(t *schema.Type, path schema.Path, expected, actual any) (found []propertyDifference) {
	difference := func(at schema.Path, expected, actual any, kind string) {
		found = append(found, propertyDifference{at.Pointer(), cmp.Or(text(expected), "null"), cmp.Or(text(actual), "null"), kind})
	}
	fields, isObject := expected.(cloudcontrol.Model)
	wanted, isList := expected.([]any)
	live, stillList := actual.([]any)
	switch {
	case len(path) > 0 && path.Covered(t.WriteOnly):
	case actual == nil:
		difference(path, expected, nil, "REMOVE")
	case isObject && asModel(actual) != nil:
		for _, name := range sortedKeys(fields) {
			found = append(found, differences(t, path.Child(name), fields[name], asModel(actual)[name])...)
		}
	case isList && stillList:
		unordered := t.Root.At(path).Unordered() || isTags(t, path)
		live = slices.Clone(live)
		for i, element := range wanted {
			at := path.Child(strconv.Itoa(i))
			match := slices.IndexFunc(live, func(other any) bool { return unordered && differences(t, at, element, other) == nil })
			if match < 0 && unordered || len(live) == 0 {
				difference(at, element, nil, "REMOVE")
				continue
			}
			match = max(match, 0)
			found = append(found, differences(t, at, element, live[match])...)
			live = slices.Delete(live, match, match+1)
		}
		for i, extra := range live {
			difference(path.Child(strconv.Itoa(len(wanted)+i)), nil, extra, "ADD")
		}
	case text(expected) != text(actual):
		difference(path, expected, actual, "NOT_EQUAL")
	}
	return found
}

func isTags(t *schema.Type, path schema.Path) bool {
	tags, ok := t.TagPath()
	return ok && slices.Equal(tags, path)
}

// revertible lists the drifted properties that REVERT_DRIFT puts back: not the immutable ones,
// and not tags that were only added to.
func revertible(t *schema.Type, expected, actual cloudcontrol.Model) (names []string) {
	for _, name := range sortedKeys(expected) {
		path := schema.Path{name}
		counts := func(d propertyDifference) bool { return d.DifferenceType != "ADD" || !isTags(t, path) }
		if slices.ContainsFunc(differences(t, path, expected[name], actual[name]), counts) && recreation(t, name, actual, expected) != "Always" {
			names = append(names, name)
		}
	}
	return names
}

type detectionRef struct {
	ID string `xml:"StackDriftDetectionId"`
}

func (s *Service) detectStackDrift(r *wire.Request, in *struct{ StackName string }) (detectionRef, error) {
	st, err := s.find(r, in.StackName)
	switch {
	case err != nil:
		return detectionRef{}, err
	case !st.in("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE", rollbackFailed):
		return detectionRef{}, wire.Invalid("Drift detection is not available for stack [%s] in status %s", st.name, st.status)
	case st.detecting != nil:
		return detectionRef{}, wire.Invalid("Drift detection is already in progress for stack %s", st.id)
	}
	id, d := s.World.UUID(), &detection{stack: st, started: s.World.Now()}
	s.detections[id], st.detecting = d, d
	for _, logicalID := range sortedKeys(st.resources) {
		s.inspect(d, st.resources[logicalID])
	}
	s.briefly(func() {
		d.finished, st.detecting, st.detected = true, nil, d
		s.emit(st, "CloudFormation Drift Detection Status Change", wire.Object{
			"stack-drift-detection-id": id, "client-request-token": "",
			"status-details":          wire.Object{"stack-drift-status": d.verdict(), "detection-status": "DETECTION_COMPLETE"},
			"drift-detection-details": wire.Object{"drifted-stack-resource-count": d.drifted},
		})
	})
	return detectionRef{id}, nil
}

func (s *Service) inspect(d *detection, m *member) {
	t := s.kind(m.declared.Type)
	if t == nil || !t.Has("read") {
		return
	}
	drift := resourceDrift{
		StackID: d.stack.id, LogicalID: m.logicalID, PhysicalID: m.physicalID, ResourceType: m.declared.Type,
		StackResourceDriftStatus: "DELETED", Timestamp: stamp(d.started), ExpectedProperties: text(m.properties),
	}
	if live, exists := s.Resources.Get(d.stack.target(m.declared.Type), m.physicalID); exists {
		actual := cloudcontrol.Model{}
		for name := range m.properties {
			if !(schema.Path{name}).Covered(t.WriteOnly) {
				actual[name] = live.Properties[name]
			}
		}
		drift.ActualProperties, drift.StackResourceDriftStatus = text(actual), "IN_SYNC"
		if drift.PropertyDifferences = differences(t, nil, m.properties, actual); drift.PropertyDifferences != nil {
			drift.StackResourceDriftStatus = "MODIFIED"
		}
	}
	if d.resources = append(d.resources, drift); drift.StackResourceDriftStatus != "IN_SYNC" {
		d.drifted++
	}
}

type detectionStatus struct {
	detectionRef
	StackID                    string `xml:"StackId"`
	DetectionStatus, Timestamp string
	StackDriftStatus           string `xml:",omitempty"`
	DriftedStackResourceCount  *int
}

type detectionInput struct {
	StackDriftDetectionId string //nolint:revive // The name is the one on the wire.
}

func (s *Service) describeDetection(r *wire.Request, in *detectionInput) (detectionStatus, error) {
	id := in.StackDriftDetectionId
	d := s.detections[id]
	if d == nil || !s.visible(r, d.stack) {
		return detectionStatus{}, wire.Invalid("Stack drift detection [%s] does not exist", id)
	}
	out := detectionStatus{detectionRef: detectionRef{id}, StackID: d.stack.id, DetectionStatus: "DETECTION_IN_PROGRESS", Timestamp: stamp(d.started)}
	if d.finished {
		out.DetectionStatus, out.StackDriftStatus, out.DriftedStackResourceCount = "DETECTION_COMPLETE", d.verdict(), &d.drifted
	}
	return out, r.Allow("cloudformation:DescribeStackDriftDetectionStatus", "*")
}

type driftsInput struct {
	StackName, NextToken            string
	MaxResults                      int
	StackResourceDriftStatusFilters []string
}

type driftList struct {
	StackResourceDrifts members[resourceDrift]
	NextToken           string `xml:",omitempty"`
}

func (s *Service) describeResourceDrifts(r *wire.Request, in *driftsInput) (out driftList, err error) {
	st, err := s.find(r, in.StackName)
	if err != nil || st.detected == nil {
		return out, err
	}
	drifts := slices.DeleteFunc(slices.Clone(st.detected.resources), func(d resourceDrift) bool {
		return len(in.StackResourceDriftStatusFilters) > 0 && !slices.Contains(in.StackResourceDriftStatusFilters, d.StackResourceDriftStatus)
	})
	out.StackResourceDrifts.Members, out.NextToken, err = wire.Page(drifts, in.NextToken, cmp.Or(max(in.MaxResults, 0), pageSize))
	return out, err
}
