package sim

import (
	"encoding/binary"
	"io"
	"math/rand/v2"
	"sync"
)

func seeded(seed int64) *rand.ChaCha8 {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(seed))
	return rand.NewChaCha8(key)
}

// Text returns n characters drawn from alphabet.
func (w *World) Text(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[w.random.Uint64()%uint64(len(alphabet))]
	}
	return string(text)
}

// Hex returns n lower-case hexadecimal digits.
func (w *World) Hex(n int) string { return w.Text("0123456789abcdef", n) }

// Upper returns n capitals and digits, as in access keys and generated names.
func (w *World) Upper(n int) string { return w.Text("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", n) }

// UUID returns a version 4 UUID.
func (w *World) UUID() string {
	h := w.Hex(30)
	return h[:8] + "-" + h[8:12] + "-4" + h[12:15] + "-a" + h[15:18] + "-" + h[18:]
}

// Fraction returns a number in [0, 1).
func (w *World) Fraction() float64 { return rand.New(w.random).Float64() }

// NewReader returns a stream of random bytes of its own, which needs no lock.
func (w *World) NewReader() io.Reader {
	return &lockedReader{source: seeded(int64(w.random.Uint64()))}
}

type lockedReader struct {
	mu     sync.Mutex
	source io.Reader
}

func (r *lockedReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.source.Read(p)
}
