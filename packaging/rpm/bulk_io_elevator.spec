# See packaging/README.md for the command.  As in PGDG's specs, pgmajorversion
# names the server, which is installed in pginstdir.
%global sname bulk_io_elevator

%{!?pgmajorversion:%{error:name the server's version, as in --define 'pgmajorversion 18'}}
%if 0%{?pgmajorversion} < 15 || 0%{?pgmajorversion} > 18
%{error:%{sname} needs PostgreSQL 15 to 18, and has not been ported to %{pgmajorversion}}
%endif
%{!?pginstdir:%global pginstdir /usr/pgsql-%{pgmajorversion}}

%bcond_without libaio
%global make_options PG_CONFIG=%{pginstdir}/bin/pg_config with_libaio=%{?with_libaio:yes}%{!?with_libaio:no}

Name:           %{sname}_%{pgmajorversion}
Version:        1.2.0
Release:        1%{?dist}
Summary:        I/O scheduler that makes bulk work give way to clients
License:        PostgreSQL
# From "make dist".
Source0:        %{sname}-%{version}.zip
ExclusiveOS:    linux

BuildRequires:  gcc make unzip
BuildRequires:  postgresql%{pgmajorversion}-devel
# The server's headers include these libraries' headers.
BuildRequires:  krb5-devel libicu-devel openssl-devel
%if %{with libaio}
BuildRequires:  libaio-devel
%endif
Requires:       postgresql%{pgmajorversion}-server

%description
%{sname} makes checkpoints, vacuum, loads, index builds, backups and
the kernel's writeback give way to clients, and names the cause of stalls.
It runs on an unpatched PostgreSQL %{pgmajorversion}, and must be listed in
shared_preload_libraries.  Its release status is testing.

Files for monitoring tools are in %{pginstdir}/share/%{sname}.

%prep
%setup -q -n %{sname}-%{version}

%build
%{__make} %{?_smp_mflags} %{make_options}

%install
%{__make} %{make_options} DESTDIR=%{buildroot} install install-monitoring

%files
%license LICENSE
%doc README.md CHANGELOG.md docs
%{pginstdir}/lib/%{sname}.so
%{pginstdir}/share/extension/%{sname}.control
%{pginstdir}/share/extension/%{sname}--*.sql
%{pginstdir}/share/%{sname}/
%{pginstdir}/include/server/extension/%{sname}/
