<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" cpuset="0x00000003,,0x000000ff" allowed_cpuset="0x00000003,,0x0000007f" nodeset="0x0000000f" allowed_nodeset="0x00000007">
    <object type="Package" cpuset="0x0000000f" nodeset="0x00000001">
      <object type="NUMANode" os_index="0" cpuset="0x0000000f" nodeset="0x00000001" local_memory="8589934592">
        <page_type size="2097152" count="512"/>
        <page_type size="65536" count="81920"/>
        <page_type size="1073741824" count="2"/>
      </object>
      <object type="Bridge">
        <object type="PCIDev" pci_busid="0000:3b:00.0" pci_type="0302 [10de:2335] [10de:0000] a1">
          <info name="PCIDevice" value="GH100"/>
          <object type="OSDev" name="nvml0">
            <info name="GPUModel" value="NVIDIA H200"/>
          </object>
        </object>
        <object type="PCIDev" pci_busid="0000:02:00.0" pci_type="0300 [1a03:2000] [1a03:2000] 41"/>
        <object type="PCIDev" pci_busid="0000:00:17.0" pci_type="0106 [8086:a182] [8086:0000] 09"/>
      </object>
    </object>
    <object type="Package" cpuset="0x00000003,,0x0" nodeset="0x00000006">
      <object type="NUMANode" os_index="2" cpuset="0x00000003,,0x0" nodeset="0x00000004" local_memory="1073741824"/>
      <object type="NUMANode" os_index="1" cpuset="0x00000003,,0x0" nodeset="0x00000002" local_memory="4294967296"/>
      <object type="PCIDev" pci_busid="0000:af:00.0" pci_type="0200 [8086:1521] [8086:0000] 01"/>
    </object>
    <object type="Package" cpuset="0x000000f0" nodeset="0x00000008">
      <object type="NUMANode" os_index="3" cpuset="0x000000f0" nodeset="0x00000008" local_memory="4294967296"/>
    </object>
  </object>
</topology>
