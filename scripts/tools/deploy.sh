# shellcheck shell=bash disable=SC2154
for_extra_tests+=(helm kube-apiserver kubectl etcd docker-compose actionlint goreleaser zsh fish)

get_docker-compose() { from_conda docker-compose=5.5.1 docker-compose; }

get_helm() { from_conda kubernetes-helm=4.2.0 helm; }

get_kube-apiserver() { from_conda kubernetes-server=1.34.3 kube-apiserver; }

get_kubectl() { from_conda kubernetes-client=1.34.3 kubectl; }

get_etcd() { from_conda etcd=3.4.16 etcd; }

get_goreleaser() { from_conda goreleaser=2.11.2 goreleaser; }

get_actionlint() { from_go github.com/rhysd/actionlint/cmd/actionlint@v1.7.12; }

get_zsh() { from_debian zsh; }

get_fish() { from_debian fish; }
