// Prints what librocm_smi64, libamd_smi and HIP say of the last device, after an allocation on it.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define TRY(library, name, ...) ((int (*)())dlsym(library, #name))(__VA_ARGS__)
#define CALL(library, name, ...) (TRY(library, name, __VA_ARGS__) ? puts(#name), exit(3) : (void)0)

int main(void) {
    void *rocm = dlopen("/nowhere/librocm_smi64.so.1", RTLD_NOW), *memory;
    void *amd = dlopen("libamd_smi.so.26", RTLD_NOW), *hip = dlopen("libamdhip64.so", RTLD_NOW);
    void *sockets[64], *processor;
    uint32_t count, socket_count = 64, one = 1;
    uint64_t location, total, used, heat, version;
    char address[16], name[4];
    struct {
        char name[256], between[532];
        uint32_t before, units;
        uint64_t target, after[32];
    } asic;
    struct {
        uint8_t count;
        struct {
            uint32_t block;
            uint64_t version, reserved[2];
        } list[80];
    } firmware;
    int units;
    if (!rocm || !amd || !hip) return 1;
    if (TRY(amd, amdsmi_get_socket_handles, &socket_count, sockets) != 32) return 2;
    CALL(rocm, rsmi_init, 0L);
    CALL(amd, amdsmi_init, 2L);
    CALL(rocm, rsmi_num_monitor_devices, &count);
    CALL(amd, amdsmi_get_socket_handles, &socket_count, sockets);
    printf("rocm %u amd %u\n", count, socket_count);

    CALL(hip, hipSetDevice, count - 1);
    CALL(hip, hipMalloc, &memory, 3L << 20);
    CALL(hip, hipDeviceGetPCIBusId, address, 16, count - 1);
    CALL(hip, hipDeviceGetAttribute, &units, 63, count - 1);
    CALL(hip, hipDeviceTotalMem, &total, count - 1);
    printf("hip %s %d units %lu MiB\n", address, units, total >> 20);

    CALL(rocm, rsmi_dev_pci_id_get, count - 1, &location);
    CALL(rocm, rsmi_dev_memory_total_get, count - 1, 0, &total);
    CALL(rocm, rsmi_dev_memory_usage_get, count - 1, 0, &used);
    printf("rocm bus %lu, %lu of %lu MiB\n", location >> 8, used >> 20, total >> 20);

    CALL(amd, amdsmi_get_processor_handles, sockets[count - 1], &one, &processor);
    CALL(amd, amdsmi_get_gpu_asic_info, processor, &asic);
    printf("amd %s, gfx%lx, %u units\n", asic.name, asic.target, asic.units);

    CALL(rocm, rsmi_dev_firmware_version_get, 0, 5, &version);
    CALL(amd, amdsmi_get_fw_info, processor, &firmware);
    printf("firmware %lu, %u of block %u at %lu\n", version, firmware.count, firmware.list[0].block,
           firmware.list[0].version);

    printf("errors %d", TRY(rocm, rsmi_dev_pci_id_get, count, &location));
    printf(" %d", TRY(amd, amdsmi_get_gpu_asic_info, &one, &asic));
    printf(" %d", TRY(amd, amdsmi_get_gpu_asic_info, processor, NULL));
    printf(" %d", TRY(rocm, rsmi_dev_temp_metric_get, 0, 0, 0, &heat));
    printf(" %d", TRY(rocm, rsmi_dev_firmware_version_get, 0, 0, &version));
    printf(" %d", TRY(rocm, rsmi_dev_name_get, 0, name, sizeof name));
    printf(" %s\n", name);
}
