# SPDX-License-Identifier: LGPL-2.1-or-later
project(
        'sqfsd',
        'c',
        version: '1.1.0',
        license: 'LGPL-2.1-or-later',
        meson_version: '>= 1.0.0',
        default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
prefix = get_option('prefix')
daemon_dir = prefix / get_option('libexecdir')
preload_dir = prefix / 'lib/sqfsd'

config = configuration_data()
config.set('_GNU_SOURCE', 1)
config.set('_FILE_OFFSET_BITS', 64)
config.set_quoted('SQFSD_VERSION', meson.project_version())
config.set_quoted('SQFSD_DAEMON_PATH', daemon_dir / 'sqfsd')
config.set_quoted('SQFSD_PRELOAD_DIR', preload_dir)

add_project_arguments(
        '-include', meson.project_build_root() / 'config.h',
        cc.get_supported_arguments(
                '-fvisibility=hidden',
                '-ffunction-sections',
                '-fdata-sections',
                '-fstack-protector-strong',
                '-Wformat=2',
                '-Wmissing-prototypes',
                '-Wshadow',
                '-Wstrict-prototypes',
                '-Wundef',
                '-Wvla',
                '-Wwrite-strings',
                '-Wno-missing-field-initializers',
        ),
        language: 'c',
)
add_project_link_arguments(cc.get_supported_link_arguments('-Wl,--gc-sections'), language: 'c')

# The newest call that the code makes of the C library, and the newest header that it takes from the kernel.
if not cc.has_header_symbol('spawn.h', 'posix_spawn_file_actions_addclosefrom_np', args: '-D_GNU_SOURCE')
        error('glibc 2.34 or later is needed')
endif
if not cc.has_header('linux/ioprio.h')
        error('the headers of Linux 5.15 or later are needed')
endif

# The first versions with SD_EVENT_SIGNAL_PROCMASK, and with io_uring_get_events().
libsystemd = dependency('libsystemd', version: '>= 252')
liburing = dependency('liburing', version: '>= 2.3')
libraries = [dependency('threads'), dependency('dl'), dependency('libxxhash'), libsystemd]

# Some 32-bit processors have no instructions for 64-bit atomics.
if not cc.links('_Atomic long long n; int main(void) { return ++n; }', name: '64-bit atomics')
        libraries += cc.find_library('atomic')
endif

# See libsqfsd/encode/variant.h.
vector_flags = {
        'x86_64': ['-mavx2', '-mbmi', '-mbmi2', '-mlzcnt'],
        'aarch64': [],
}
config.set10('HAVE_VECTOR_VARIANT', host_machine.cpu_family() in vector_flags)

foreach feature, name : {
        'gzip': 'zlib',
        'libdeflate': 'libdeflate',
        'xz': 'liblzma',
        'lzo': 'lzo2',
        'lz4': 'liblz4',
        'zstd': 'libzstd',
}
        library = dependency(name, required: get_option(feature))
        config.set10('HAVE_' + feature.to_upper(), library.found())
        libraries += library
endforeach

# libfdt has no pkg-config file in Debian 12.
libfdt = cc.find_library('fdt', has_headers: 'libfdt.h', required: get_option('libfdt'))
config.set10('HAVE_LIBFDT', libfdt.found())
libraries += libfdt

# Linking these would triple a process's start-up time, so they are loaded on first use.
loaded_on_use = {
        'libarchive': 'libarchive',
        'fuse': 'fuse3',
        'libcrypto': 'libcrypto',
        'selinux': 'libselinux',
        'jansson': 'jansson',
}

# ISA-L owes its speed to assembly code for these, and is not packaged for every other processor.
if host_machine.cpu_family() in ['x86_64', 'aarch64']
        loaded_on_use += {'isal': 'libisal'}
else
        config.set10('HAVE_ISAL', false)
endif

foreach feature, name : loaded_on_use
        library = dependency(name, required: get_option(feature))
        config.set10('HAVE_' + feature.to_upper(), library.found())
        libraries += library.partial_dependency(compile_args: true, includes: true)

        # Only the library that goes with these headers will do, so its soname is read from that file.
        soname = ''
        if library.found()
                path = run_command(
                        cc.cmd_array(),
                        '-B', library.get_variable(pkgconfig: 'libdir'),
                        '-print-file-name=' + (name.startswith('lib') ? name : 'lib' + name) + '.so',
                        check: true,
                ).stdout().strip()
                dynamic = run_command(find_program('readelf'), '--dynamic', path, env: {'LC_ALL': 'C'}, check: true)
                soname = dynamic.stdout().split('(SONAME)')[1].split('[')[1].split(']')[0]
        endif
        config.set_quoted('SONAME_' + feature.to_upper(), soname)
endforeach

configure_file(output: 'config.h', configuration: config)

subdir('libsqfsd')
subdir('daemon')
subdir('tools')
subdir('systemd')
subdir('man')
subdir('tests')
