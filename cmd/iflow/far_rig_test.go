//go:build unix

package main

// This file adds the targets on other machines, which hack/cluster supplies.

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

var (
	cluster   = target{provider: "kubernetes"}
	farDocker = target{provider: "docker-over-ssh"}
	farKinds  = []target{cluster, farDocker}
)

func (g target) far() bool { return g == cluster || g == farDocker }

// shipGuest puts the lean guest beside iflow, as a release does.
var shipGuest = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", filepath.Join(filepath.Dir(binary), "iflow-guest-linux-"+runtime.GOARCH), "../iflow-guest")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	return cmd.Run()
})

// namespace has the restricted level enforced, and gives the developer the rights that the manual lists.
const namespace = `
{apiVersion: v1, kind: Namespace, metadata: {name: NAME, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: iflow, namespace: NAME}, rules: [
  {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}, {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: iflow, namespace: NAME},
  roleRef: {kind: Role, name: iflow}, subjects: [{kind: User, name: developer}]}
`

// connectFar gives a world a namespace of its own, or the Docker behind ssh.
func (w *world) connectFar() {
	dir, image := os.Getenv("IFLOW_TEST_CLUSTER"), os.Getenv("IFLOW_TEST_IMAGE")
	if dir == "" || image == "" {
		skipMissing(w.t, w.provider+"; see hack/cluster")
	}
	must(w.t, shipGuest())
	w.setenv("PATH="+filepath.Join(dir, "bin")+":"+os.Getenv("PATH"), "GEMINI_SANDBOX_IMAGE="+image)
	if w.target == farDocker {
		w.setenv("GEMINI_SANDBOX=docker", "DOCKER_HOST=ssh://builder")
		return
	}
	name := filepath.Base(w.root)
	w.setenv("KUBECONFIG="+filepath.Join(dir, "developer.kubeconfig"), "IFLOW_KUBERNETES_NAMESPACE="+name)
	w.apply(namespace)
	w.t.Cleanup(func() { w.admin("delete namespace --wait=false " + name) })
	w.await("the namespace's account", func() bool { return w.admin("get serviceaccount default --ignore-not-found") != "" })
}

// admin runs kubectl in the world's namespace, with every right.
func (w *world) admin(args string) string {
	w.t.Helper()
	return w.host(fmt.Sprintf("kubectl --kubeconfig %s/admin.kubeconfig --namespace %s %s", os.Getenv("IFLOW_TEST_CLUSTER"), filepath.Base(w.root), args))
}

// apply creates objects, in whose text NAME stands for the world's namespace.
func (w *world) apply(objects string) {
	w.t.Helper()
	w.admin("create --validate=false --filename " + w.write(filepath.Join(w.root, "objects.yaml"), strings.ReplaceAll(objects, "NAME", filepath.Base(w.root))))
}

// sandboxes lists those of a run that exist on the other machine.
func (w *world) sandboxes(run string) string {
	if w.target == cluster {
		return w.admin("get pods --output name --selector app.kubernetes.io/managed-by=iflow")
	}
	return w.host("docker ps --all --quiet --filter label=iflow.run=" + run)
}
