<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="tree" topology="FAT_TREE" topo_parameters="2;16,64;1,8;1,1" prefix="node" suffix=""
           radical="0-1023" speed="1Gf" bw="12.5GBps" lat="1us"/>
</platform>
