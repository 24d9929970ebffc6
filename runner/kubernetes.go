package runner

import (
	"context"
	"encoding/json"
	"path/filepath"

	"iflow/internal/host/remote"
	"iflow/internal/shared/hint"
	"iflow/internal/shared/reexec"
)

// cluster gives each sandbox a pod.
type cluster struct{ kubectl remote.Kubectl }

func openKubernetes(ctx context.Context, o *Options) (driver, error) {
	cli, err := o.find("kubectl", "install kubectl, or name another provider with -s")
	if err != nil {
		return nil, err
	}
	kubectl, err := o.Cluster.Connect(ctx, cli)
	return cluster{kubectl}, err
}

func (c cluster) complete(_ context.Context, p *Plan) error {
	if p.Name, p.Image = "iflow-"+p.id, p.options.Image.Name; p.Image == "" {
		return hint.Errorf("no image is named, and none can be built in a cluster").
			Try("name one that has your project's tools and that the nodes can pull, as in --sandbox-image node:22")
	}
	p.Choice = "in " + c.kubectl.Place
	p.addFarMachine(reexec.PodGuest)
	return nil
}

func (c cluster) render(p *Plan) launch {
	const file = "pod.json"
	user := p.Process.User
	manifest, _ := json.Marshal(p.options.Cluster.Pod(p.Name, p.Image, user.UID, user.GID, p.farFolders())) // it is plain data
	return launch{
		files: map[string][]byte{file: manifest},
		create: func(ctx context.Context) error {
			return c.kubectl.Create(ctx, p.Name, filepath.Join(p.scratch(), file))
		},
		argv:    c.kubectl.Exec(p.Name, remote.Receiver(reexec.PodGuest, true)),
		env:     c.kubectl.Env,
		explain: c.kubectl.Explain,
		undo:    [][]string{c.kubectl.Delete(p.Name)},
	}
}
