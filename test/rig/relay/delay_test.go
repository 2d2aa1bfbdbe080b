package relay

import (
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDelaysOverlapButNeverReorder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reader, writer := io.Pipe()
		go func() {
			for _, text := range []string{"a", "b", "c"} {
				_, _ = io.WriteString(writer, text)
				time.Sleep(time.Second)
			}
			_ = writer.Close()
		}()
		start, arrived := time.Now(), ""
		delay := func() time.Duration {
			if time.Since(start) < 2*time.Second {
				return 5 * time.Second
			}
			return 0
		}
		require.NoError(t, delayedCopy(t.Context(), reader, delay, func(data []byte) error {
			if len(data) > 0 {
				arrived += string(data) + "@" + time.Since(start).String() + " "
			}
			return nil
		}))
		assert.Equal(t, "a@5s b@6s c@6s ", arrived)
	})
}
