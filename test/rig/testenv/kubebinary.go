package testenv

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	defaultKubeVersion = "1.34.3"
	setupEnvtest       = "sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.24.1"
)

// KubeBinary returns the path of kube-apiserver: the one in KUBEBUILDER_ASSETS
// if that is set, else conda-forge's if micromamba is on PATH, else
// setup-envtest's. LEASEHOLD_KUBE_VERSION picks the version to install.
func KubeBinary() (string, error) {
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		program, err := exec.LookPath(filepath.Join(assets, "kube-apiserver"))
		if err != nil {
			return "", fmt.Errorf("KUBEBUILDER_ASSETS (%s) must hold kube-apiserver; correct it, or unset it to have one installed: %w", assets, err)
		}
		return program, nil
	}
	version := cmp.Or(os.Getenv("LEASEHOLD_KUBE_VERSION"), defaultKubeVersion)
	if _, err := exec.LookPath("micromamba"); err == nil {
		return installed("kubernetes-"+version, filepath.Join("bin", "kube-apiserver"), func(entry string) error {
			_, err := output("micromamba", "create", "--yes", "--quiet", "--prefix", entry,
				"--override-channels", "--channel", "conda-forge", "kubernetes-server="+version)
			return err
		})
	}
	return installed("envtest-"+version, "kube-apiserver", func(entry string) error {
		// Not every patch release is published for envtest.
		parts := strings.Split(version, ".")
		minor := strings.Join(parts[:min(2, len(parts))], ".")
		assets, err := output("go", "run", setupEnvtest, "use", minor+".x", "--print", "path")
		if err != nil {
			return fmt.Errorf("no kube-apiserver: set KUBEBUILDER_ASSETS to a directory that holds one, or install micromamba: %w", err)
		}
		if err := os.MkdirAll(entry, 0o750); err != nil {
			return err
		}
		return os.Symlink(filepath.Join(assets, "kube-apiserver"), filepath.Join(entry, "kube-apiserver"))
	})
}
