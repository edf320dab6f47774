package dynamodb

import (
	"hash/crc32"
	"slices"

	"konverge/internal/sandbox/wire"
)

const maxPageBytes = 1 << 20

// searchInput is a Query or a Scan.
type searchInput struct {
	placeholders
	TableName, IndexName, Select                                   string
	KeyConditionExpression, FilterExpression, ProjectionExpression *string
	ExclusiveStartKey                                              Item
	Limit                                                          *int
	ScanIndexForward                                               *bool
	ConsistentRead                                                 bool
	Segment, TotalSegments                                         uint32
}

type search struct {
	*searchInput
	table      *table
	index      *index
	keys       *condition // nil in a scan
	partition  *Value
	sortKey    *condition
	filter     *condition
	projection []path
}

func (s *Service) search(r *wire.Request, in *searchInput) (wire.Object, error) {
	t, err := s.table(r, in.TableName)
	if err != nil {
		return nil, err
	}
	q, p := &search{searchInput: in, table: t}, newParser(in.placeholders)
	q.keys = parse(p, "KeyConditionExpression", in.KeyConditionExpression, p.condition)
	q.filter = parse(p, "FilterExpression", in.FilterExpression, p.condition)
	q.projection = parse(p, "ProjectionExpression", in.ProjectionExpression, p.projection)
	if err := p.finish(); err != nil {
		return nil, err
	}
	if (q.keys != nil) != (r.Operation == "Query") {
		return nil, wire.Invalid("KeyConditionExpression must be specified in a Query, and only there")
	}
	for _, check := range []func() error{q.chooseIndex, q.checkKeyCondition, q.checkStart} {
		if err := check(); err != nil {
			return nil, err
		}
	}
	arn := t.arn
	if in.IndexName != "" {
		arn += "/index/" + in.IndexName
	}
	if err := allow(r, r.Operation, arn, q.partition); err != nil {
		return nil, err
	}
	page, size := q.page()
	s.meterRead(q.index, q.partition, size, in.ConsistentRead)
	return page, nil
}

func (q *search) chooseIndex() error {
	q.index = q.table.primary
	if i := slices.IndexFunc(q.table.secondary, func(x *index) bool { return x.name == q.IndexName }); i >= 0 {
		q.index = q.table.secondary[i]
	}
	switch {
	case q.index.name != q.IndexName:
		return wire.Invalid("The table does not have the specified index: %s", q.IndexName)
	case q.IndexName != "" && q.ConsistentRead:
		return wire.Invalid("Consistent reads are not supported on global secondary indexes")
	case q.Limit != nil && *q.Limit < 1:
		return wire.Invalid("Value at 'limit' failed to satisfy constraint: Member must have value greater than or equal to 1")
	case q.Select == "ALL_ATTRIBUTES" && q.index.projected != nil:
		return invalidParameter("Select type ALL_ATTRIBUTES is not supported for global secondary index %s because its projection type is not ALL", q.IndexName)
	case q.Select != "" && (q.Select == "SPECIFIC_ATTRIBUTES") != (q.projection != nil):
		return wire.Invalid("Select %s does not agree with the ProjectionExpression", q.Select)
	}
	for _, p := range q.projection {
		if q.index.projected != nil && !slices.ContainsFunc(q.index.projected, func(have path) bool { return have[0] == p[0] }) {
			return invalidParameter("Global secondary index %s does not project [%s]", q.IndexName, p[0].name)
		}
	}
	return nil
}

func (q *search) checkKeyCondition() error {
	if q.keys == nil {
		return nil
	}
	parts := []*condition{q.keys}
	if q.keys.op == "AND" {
		parts = q.keys.children
	}
	for _, part := range parts {
		if !slices.Contains([]string{"=", "<", "<=", ">", ">=", "BETWEEN", "begins_with"}, part.op) {
			return wire.Invalid("Invalid operator used in KeyConditionExpression: %s", part.op)
		}
		subject := part.operands[0]
		if len(subject.path) != 1 || subject.size {
			return wire.Invalid("Query key condition not supported")
		}
		name := subject.path[0].name
		switch position := slices.Index(q.index.keys, name); {
		case position == 0 && part.op == "=" && q.partition == nil:
			q.partition = part.operands[1].value
		case position == 1 && q.sortKey == nil:
			q.sortKey = part
		default:
			return wire.Invalid("Query key condition not supported")
		}
		for _, o := range part.operands[1:] {
			if o.value.kind() != q.table.types[name] || o.value.text() == "" {
				return invalidParameter("Condition parameter for %s is empty or does not match the schema type", name)
			}
		}
	}
	if q.partition == nil {
		return wire.Invalid("Query condition missed key schema element: %s", q.index.keys[0])
	}
	if i := slices.IndexFunc(q.index.keys, q.filter.mentions); i >= 0 {
		return wire.Invalid("Filter Expression can only contain non-primary key attributes: Primary key attribute: %s", q.index.keys[i])
	}
	return nil
}

func (q *search) checkStart() error {
	if q.ExclusiveStartKey == nil {
		return nil
	}
	if err := q.table.checkKey(q.index, q.ExclusiveStartKey); err != nil {
		return wire.Invalid("The provided starting key is invalid: %s", wire.AsError(err).Message)
	}
	if !q.keys.holds(q.ExclusiveStartKey) {
		return wire.Invalid("The provided starting key is outside query boundaries based on provided conditions")
	}
	return nil
}

// bounds returns the positions between which every matching item lies.
func (q *search) bounds() (low, high entry) {
	low, high = entry{}, entry{after: true}
	if q.partition != nil {
		low.key, high.key = []*Value{q.partition}, []*Value{q.partition}
	}
	if q.sortKey == nil {
		return low, high
	}
	at := func(v *Value, after bool) entry { return entry{key: []*Value{q.partition, v}, after: after} }
	first, last := q.sortKey.operands[1].value, q.sortKey.operands[len(q.sortKey.operands)-1].value
	switch op := q.sortKey.op; op {
	case "<", "<=":
		return low, at(first, op == "<=")
	case ">", ">=":
		return at(first, op == ">"), high
	case "begins_with":
		beyond := first.text() + string(slices.Repeat([]byte{0xff}, maxRangeBytes))
		if last = (&Value{S: &beyond}); first.B != nil {
			last = &Value{B: []byte(beyond)}
		}
	}
	return at(first, false), at(last, true)
}

// page also returns the bytes read, which a filter or a projection does not lessen.
func (q *search) page() (wire.Object, int) {
	out, items := wire.Object{}, []Item{}
	scanned, size := 0, 0
	visit := func(e entry) bool {
		if !q.keys.holds(e.item) {
			return false
		}
		if q.TotalSegments > 0 && crc32.ChecksumIEEE([]byte(e.key[0].text()))%q.TotalSegments != q.Segment {
			return true
		}
		if q.filter.holds(e.item) {
			items = append(items, project(e.item, q.projection))
		}
		scanned, size = scanned+1, size+e.item.size()
		// A full page has a LastEvaluatedKey even when nothing follows it.
		if size >= maxPageBytes || q.Limit != nil && scanned == *q.Limit {
			out["LastEvaluatedKey"] = q.index.keyOf(e.item)
			return false
		}
		return true
	}
	low, high := q.bounds()
	if start, ok := q.index.entry(q.ExclusiveStartKey); ok {
		low, high = entry{key: start.key, after: true}, entry{key: start.key}
	}
	if q.ScanIndexForward == nil || *q.ScanIndexForward {
		q.index.tree.Ascend(low, visit)
	} else {
		q.index.tree.Descend(high, visit)
	}
	out["Count"], out["ScannedCount"] = len(items), scanned
	if q.Select != "COUNT" {
		out["Items"] = items
	}
	return out, size
}
