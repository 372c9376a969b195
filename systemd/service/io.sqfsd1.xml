<?xml version="1.0"?>
<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
        "https://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->

<!-- io.sqfsd1(5) describes each member. -->
<node>
        <!-- At /io/sqfsd1 -->
        <interface name="io.sqfsd1.Manager">
                <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>

                <!-- Each queues a job and returns at once. -->
                <method name="Pack">
                        <arg name="input" type="h" direction="in"/>
                        <arg name="output" type="h" direction="in"/>
                        <arg name="name" type="ay" direction="in"/>
                        <arg name="options" type="a{sv}" direction="in"/>
                        <arg name="id" type="t" direction="out"/>
                        <arg name="job" type="o" direction="out"/>
                </method>
                <method name="Unpack">
                        <arg name="input" type="h" direction="in"/>
                        <arg name="output" type="h" direction="in"/>
                        <arg name="name" type="ay" direction="in"/>
                        <arg name="options" type="a{sv}" direction="in"/>
                        <arg name="id" type="t" direction="out"/>
                        <arg name="job" type="o" direction="out"/>
                </method>
                <method name="Repack">
                        <arg name="input" type="h" direction="in"/>
                        <arg name="output" type="h" direction="in"/>
                        <arg name="name" type="ay" direction="in"/>
                        <arg name="options" type="a{sv}" direction="in"/>
                        <arg name="id" type="t" direction="out"/>
                        <arg name="job" type="o" direction="out"/>
                </method>
                <method name="Verify">
                        <arg name="input" type="h" direction="in"/>
                        <arg name="options" type="a{sv}" direction="in"/>
                        <arg name="id" type="t" direction="out"/>
                        <arg name="job" type="o" direction="out"/>
                </method>

                <!-- These see only the caller's jobs; root sees all. -->
                <method name="GetJob">
                        <arg name="id" type="t" direction="in"/>
                        <arg name="job" type="o" direction="out"/>
                </method>
                <method name="ListJobs">
                        <arg name="jobs" type="aa{sv}" direction="out"/>
                </method>

                <property name="Version" type="s" access="read"/>
                <property name="PID" type="u" access="read"/>
                <property name="Workers" type="u" access="read"/>
                <property name="IO" type="s" access="read"/>
                <property name="IOError" type="s" access="read"/>
                <property name="MemoryBudget" type="t" access="read"/>
                <property name="MemoryGranted" type="t" access="read"/>
                <property name="JobsRunning" type="u" access="read"/>
                <property name="JobsQueued" type="u" access="read"/>
                <property name="JobsDone" type="t" access="read"/>
                <property name="JobsFailed" type="t" access="read"/>
                <property name="JobsCanceled" type="t" access="read"/>

                <!-- Who the daemon is to the files that it works on. -->
                <property name="UID" type="u" access="read"/>
                <property name="GID" type="u" access="read"/>
                <property name="Groups" type="au" access="read"/>
                <property name="Capabilities" type="t" access="read"/>
                <property name="UserNamespace" type="t" access="read"/>
                <property name="RootDevice" type="t" access="read"/>
                <property name="RootInode" type="t" access="read"/>
        </interface>

        <!-- At /io/sqfsd1/job/ID -->
        <interface name="io.sqfsd1.Job">
                <annotation name="org.freedesktop.DBus.Property.EmitsChangedSignal" value="false"/>

                <!-- Returns all properties when the job ends or the time is up. -->
                <method name="Wait">
                        <arg name="timeout_usec" type="t" direction="in"/>
                        <arg name="properties" type="a{sv}" direction="out"/>
                </method>
                <method name="Cancel"/>

                <!-- Sent only to the connection that submitted the job. -->
                <signal name="Finished">
                        <arg name="state" type="s"/>
                        <arg name="error_name" type="s"/>
                        <arg name="error_message" type="s"/>
                </signal>

                <property name="Id" type="t" access="read"/>
                <property name="Kind" type="s" access="read"/>
                <property name="UID" type="u" access="read"/>
                <property name="Detached" type="b" access="read"/>
                <property name="Input" type="ay" access="read"/>
                <property name="Output" type="ay" access="read"/>
                <property name="State" type="s" access="read"/>
                <property name="BytesDone" type="t" access="read"/>
                <property name="BytesTotal" type="t" access="read"/>
                <property name="ElapsedUSec" type="t" access="read"/>

                <!-- Set when the job ends. -->
                <property name="Errno" type="i" access="read"/>
                <property name="ErrorName" type="s" access="read"/>
                <property name="ErrorMessage" type="s" access="read"/>
                <property name="Warnings" type="a(ssst)" access="read"/>
                <property name="Figures" type="a{st}" access="read"/>
                <property name="Details" type="a(ss)" access="read"/>
        </interface>
</node>
