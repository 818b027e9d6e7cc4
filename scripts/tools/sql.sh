# shellcheck shell=bash disable=SC2154
for_tests+=(postgres mariadbd mariadb-install-db my_print_defaults)

# Debian keeps these servers off the PATH of most users.
get_postgres() {
  compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || from_debian postgresql
  local found=(/usr/lib/postgresql/*/bin/postgres)
  ln -sf "${found[-1]}" "$tools/bin/postgres"
}

get_mariadbd() {
  [ -x /usr/sbin/mariadbd ] || from_debian mariadb-server-core
  ln -sf /usr/sbin/mariadbd "$tools/bin/mariadbd"
}

get_mariadb-install-db() { from_debian mariadb-server-core; }

# mariadb-install-db calls this.
get_my_print_defaults() { from_debian mariadb-client-core; }
