// Package clientgo38 builds code against the elector of client-go v0.38. That module
// asks for a newer Go than this project, so no go.mod can require it, but its
// elector compiles against v0.37. The source stays in the module cache.
package clientgo38

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	module   = "k8s.io/client-go@v0.38.0"
	checksum = "h1:MFPoJDZdF6DOgK0HKIxxrerA0Tt1Of7xLo9Tnw02RmI="
)

var files = []string{"leaderelection.go", "writegate.go", "healthzadaptor.go", "metrics.go"}

// backport declares the one type that v0.37 lacks.
var backport = strings.NewReplacer(
	`"k8s.io/client-go/util/workqueue"`, "",
	"= workqueue.Pausable", "interface{ Pause(); Resume() }",
)

// Go runs a verb of the go command, such as build or test, in dir, with the build tag
// clientgo38 set and the package ./leaderelection filled in. The module of dir must
// require client-go v0.37, and replace this one by the checkout. It returns the output.
func Go(ctx context.Context, dir, verb string, args ...string) (string, error) {
	scratch, err := os.MkdirTemp("", "clientgo38-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	overlay, err := writeOverlay(ctx, scratch)
	if err != nil {
		return "", fmt.Errorf("getting the elector of %s: %w", module, err)
	}
	cmd := exec.CommandContext(ctx, "go", append([]string{verb, "-C", dir, "-tags=clientgo38", "-overlay", overlay}, args...)...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return string(out), nil
}

// writeOverlay returns the path of a file for the go command's -overlay.
func writeOverlay(ctx context.Context, scratch string) (string, error) {
	archive, err := download(ctx, scratch)
	if err != nil {
		return "", err
	}
	defer func() { _ = archive.Close() }()
	_, self, _, _ := runtime.Caller(0)
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, name := range files {
		source, err := fs.ReadFile(archive, module+"/tools/leaderelection/"+name)
		if err != nil {
			return "", err
		}
		copied := filepath.Join(scratch, name)
		if err := os.WriteFile(copied, []byte(backport.Replace(string(source))), 0o600); err != nil {
			return "", err
		}
		overlay.Replace[filepath.Join(filepath.Dir(self), "leaderelection", name)] = copied
	}
	text, err := json.Marshal(overlay)
	path := filepath.Join(scratch, "overlay.json")
	return path, errors.Join(err, os.WriteFile(path, text, 0o600))
}

// download goes by the checksum, and not by the exit status: the go command fetches
// the module, and then fails over the version of Go that it asks for.
func download(ctx context.Context, outsideAnyModule string) (*zip.ReadCloser, error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr = outsideAnyModule, append(os.Environ(), "GOTOOLCHAIN=local"), &stderr
	out, err := cmd.Output()
	var got struct{ Zip, Sum string }
	if err = errors.Join(err, json.Unmarshal(out, &got)); got.Sum != checksum {
		return nil, errors.Join(fmt.Errorf("%s gave nothing with the checksum %s:\n%s%s", cmd, checksum, out, &stderr), err)
	}
	return zip.OpenReader(got.Zip)
}
