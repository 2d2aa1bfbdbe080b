package proc_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/leasehold/leasehold/test/rig/proc"
)

func TestCallersAttributesAreKept(t *testing.T) {
	cmd := exec.Command("sleep", "60")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p, err := proc.Start(cmd)
	require.NoError(t, err)
	defer p.Kill()
	session, err := unix.Getsid(p.PID())
	require.NoError(t, err)
	assert.Equal(t, p.PID(), session)
}

func TestChildDiesWithItsParent(t *testing.T) {
	if os.Getenv("BE_THE_PARENT") != "" {
		child := exec.Command("sleep", "60")
		child.Stdout = os.Stdout
		p, err := proc.Start(child)
		require.NoError(t, err)
		fmt.Println("started")
		require.NoError(t, p.Wait())
		return
	}
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer reader.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Stdout = append(os.Environ(), "BE_THE_PARENT=1"), writer
	parent, err := proc.Start(cmd)
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	line, err := bufio.NewReader(reader).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "started\n", line)

	parent.Kill()
	// The pipe ends only once the child is gone too.
	require.NoError(t, reader.SetReadDeadline(time.Now().Add(30*time.Second)))
	_, err = io.ReadAll(reader)
	require.NoError(t, err)
}

func TestLinesJoinsSplitWrites(t *testing.T) {
	var got []string
	lines := &proc.Lines{Each: func(line []byte) error {
		got = append(got, string(line))
		return nil
	}}
	for _, piece := range []string{"o", "ne\ntwo\nth", "ree\nunfinished"} {
		_, err := io.WriteString(lines, piece)
		require.NoError(t, err)
	}
	assert.Equal(t, []string{"one\n", "two\n", "three\n"}, got)
}
