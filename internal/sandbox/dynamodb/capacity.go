package dynamodb

import (
	"math"
	"reflect"
)

// Use is the capacity that a request took from one partition key of the table or of an index.
type Use struct {
	Index, Partition string
	Reads, Writes    float64
}

// meterRead rounds up to 4 KB. A read that need not be consistent costs half.
func (s *Service) meterRead(x *index, partition *Value, size int, consistent bool) {
	if s.Meter == nil {
		return
	}
	use := Use{Index: x.name, Reads: max(math.Ceil(float64(size)/4096), 1)}
	if !consistent {
		use.Reads /= 2
	}
	if partition != nil {
		use.Partition = partition.text()
	}
	s.Meter(use)
}

// meterWrite rounds the larger of the old and the new item up to 1 KB, whether or not the condition
// holds. A transaction costs double.
func (s *Service) meterWrite(w *write, factor float64) {
	if s.Meter != nil {
		size := max(w.before.size(), w.after.size(), w.Item.size())
		s.Meter(Use{Partition: w.Key[w.table.primary.keys[0]].text(), Writes: factor * writeUnits(size)})
	}
}

// meterIndex counts a write for an entry that comes, goes or changes, and two for one whose key moves.
func (s *Service) meterIndex(x *index, before, after Item) {
	if s.Meter == nil {
		return
	}
	old, had := x.entry(project(before, x.projected))
	now, has := x.entry(project(after, x.projected))
	if had && (!has || !reflect.DeepEqual(old.key, now.key)) {
		s.Meter(Use{Index: x.name, Partition: old.key[0].text(), Writes: writeUnits(old.item.size())})
	}
	if has && (!had || !reflect.DeepEqual(old.item, now.item)) {
		s.Meter(Use{Index: x.name, Partition: now.key[0].text(), Writes: writeUnits(now.item.size())})
	}
}

func writeUnits(size int) float64 { return max(math.Ceil(float64(size)/1024), 1) }

// StoredBytes is the size of all items and index entries, with the 100 bytes that AWS adds to each.
func (s *Service) StoredBytes() (bytes int) {
	for _, t := range s.tables {
		for _, x := range append([]*index{t.primary}, t.secondary...) {
			x.tree.Scan(func(e entry) bool {
				bytes += e.item.size() + 100
				return true
			})
		}
	}
	return bytes
}
